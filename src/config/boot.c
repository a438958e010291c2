#include "config/boot.h"

#include "base/fault.h"
#include "config/document.h"

enum {
    PROFILE_LIMIT = 64,
    /* Placeholders may refer to themselves, or double at each step. */
    PLACEHOLDER_LIMIT = 256,
    VALUE_LIMIT = 65536,
};

struct Boot {
    GPtrArray *documents; /* Those in force. A later one wins. */
    GPtrArray *active;    /* Names of profiles. */
    GPtrArray *named;     /* Profiles that some document, file or group is for. */
};

static bool has(GPtrArray *names, const char *name) {
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static void add_name(GPtrArray *names, const char *name) {
    if (*name && names->len < PROFILE_LIMIT && !has(names, name))
        g_ptr_array_add(names, g_strdup(name));
}

static void add_names(GPtrArray *names, const char *list) {
    g_auto(GStrv) items = g_strsplit(list ? list : "", ",", -1);
    for (char **item = items; *item; item++)
        add_name(names, g_strstrip(*item));
}

static const Property *find_in(GHashTable *document, const char *name, guint index) {
    g_autofree char *relaxed = properties_relax(name);
    g_autofree char *item = g_strdup_printf("%s[%u]", relaxed, index);
    const Property *whole = g_hash_table_lookup(document, relaxed);
    if (whole)
        return index == 0 ? whole : NULL;
    return g_hash_table_lookup(document, item);
}

static char *join_in(GHashTable *document, const char *name) {
    if (!document || !find_in(document, name, 0))
        return NULL;
    GString *text = g_string_new(NULL);
    const Property *item = NULL;
    for (guint i = 0; (item = find_in(document, name, i)); i++)
        g_string_append(g_string_append(text, i ? "," : ""), item->value);
    return g_string_free(text, FALSE);
}

/* A list is never merged: the last document that has it gives all of it. */
static GHashTable *document_with(const Boot *boot, const char *name) {
    for (guint i = boot->documents->len; i > 0; i--)
        if (find_in(boot->documents->pdata[i - 1], name, 0))
            return boot->documents->pdata[i - 1];
    return NULL;
}

const Property *boot_find(const Boot *boot, const char *name) {
    GHashTable *document = document_with(boot, name);
    return document ? find_in(document, name, 0) : NULL;
}

/* The environment comes first, where redis.host may also be spelled REDIS_HOST. */
static char *look_up(const Boot *boot, const char *name) {
    g_autofree char *variable = g_strdelimit(g_ascii_strup(name, -1), ".-", '_');
    const char *value = g_getenv(name) ? g_getenv(name) : g_getenv(variable);
    return value ? g_strdup(value) : join_in(document_with(boot, name), name);
}

/* The offset of the first `mark` that is outside braces, or else the size. */
static size_t find_outside_braces(Bytes text, char mark) {
    size_t at = 0;
    for (int depth = 0; at < text.size && (depth > 0 || text.data[at] != mark); at++)
        depth += (text.data[at] == '{') - (text.data[at] == '}');
    return at;
}

static void fill_in(const Boot *boot, Bytes text, GString *result, guint *budget) {
    Bytes before;
    Bytes rest;
    while (*budget > 0 && result->len + text.size < VALUE_LIMIT &&
           bytes_split(text, BYTES("${"), &before, &rest)) {
        Bytes inside = {rest.data, find_outside_braces(rest, '}')};
        if (inside.size == rest.size)
            break;
        --*budget;
        bytes_append(result, before);
        text = (Bytes){rest.data + inside.size + 1, rest.size - inside.size - 1};

        size_t colon = find_outside_braces(inside, ':');
        g_autoptr(GString) name = g_string_new(NULL);
        fill_in(boot, (Bytes){inside.data, colon}, name, budget);
        g_autofree char *value = look_up(boot, name->str);
        if (value)
            fill_in(boot, bytes_of(value), result, budget);
        else if (colon < inside.size)
            fill_in(boot, (Bytes){inside.data + colon + 1, inside.size - colon - 1}, result,
                    budget);
        else
            g_string_append_printf(result, "${%s}", name->str);
    }
    if (result->len < VALUE_LIMIT)
        bytes_append(result, text);
}

char *boot_value(const Boot *boot, const char *name) {
    g_autofree char *written = join_in(document_with(boot, name), name);
    g_autoptr(GString) value = g_string_new(NULL);
    guint budget = PLACEHOLDER_LIMIT;
    fill_in(boot, bytes_of(written ? written : ""), value, &budget);
    return *g_strstrip(value->str) ? g_strdup(value->str) : NULL;
}

static bool take(const char **at, const char *signs) {
    *at += strspn(*at, " ");
    bool is_next = **at && strchr(signs, **at);
    *at += is_next;
    return is_next;
}

/* Such as "prod & !(eu | us)". Spring forbids mixing & and | without brackets, so there is no
 * precedence. */
static bool evaluate(Boot *boot, const char **at, guint depth) {
    bool result = false;
    for (bool is_and = false;;) {
        bool is_negated = take(at, "!");
        bool operand = false;
        if (depth < DOCUMENT_DEPTH_LIMIT && take(at, "(")) {
            operand = evaluate(boot, at, depth + 1);
            take(at, ")");
        } else {
            *at += strspn(*at, " ");
            g_autofree char *name = g_strndup(*at, strcspn(*at, " !&|,()"));
            *at += strlen(name);
            add_name(boot->named, name);
            operand = has(boot->active, name);
        }
        result = is_and ? result && operand != is_negated : result || operand != is_negated;
        is_and = take(at, "&");
        if (!is_and && !take(at, "|,"))
            return result;
    }
}

static char *condition_of(GHashTable *document) {
    char *condition = join_in(document, "spring.config.activate.on-profile");
    return condition ? condition : join_in(document, "spring.profiles"); /* Before Boot 2.4. */
}

/* With `by_profile` unset, only the documents that have no condition. */
static void add_documents(Boot *boot, const GPtrArray *documents, bool by_profile) {
    for (guint i = 0; i < documents->len; i++) {
        GHashTable *document = documents->pdata[i];
        g_autofree char *condition = condition_of(document);
        const char *at = condition;
        if (!find_in(document, "spring.config.activate.on-cloud-platform", 0) &&
            (!condition || !*condition || (by_profile && evaluate(boot, &at, 0))))
            g_ptr_array_add(boot->documents, g_hash_table_ref(document));
    }
}

/* A group's members follow it at once, which decides whose file wins. */
static void activate(Boot *boot, const char *list) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    add_names(names, list);
    for (guint i = 0; i < names->len && boot->active->len < PROFILE_LIMIT; i++) {
        const char *name = names->pdata[i];
        if (has(boot->active, name))
            continue;
        add_name(boot->active, name);
        g_autofree char *group = g_strconcat("spring.profiles.group.", name, NULL);
        g_autofree char *members = boot_value(boot, group);
        if (members)
            add_name(boot->named, name);
        activate(boot, members);
    }
}

static bool choose_profiles(Boot *boot, const char *chosen, GError **error) {
    g_autofree char *included = boot_value(boot, "spring.profiles.include");
    g_autofree char *written = boot_value(boot, "spring.profiles.active");
    g_autofree char *fallback = boot_value(boot, "spring.profiles.default");
    if (!chosen)
        chosen = g_getenv("SPRING_PROFILES_ACTIVE");
    if (!chosen && written && (strstr(written, "${") || written[0] == '@')) {
        const Property *property = boot_find(boot, "spring.profiles.active");
        return refuse_at(error, property->path, property->line,
                         "the active profile is left open here; give it with --profile");
    }
    activate(boot, included);
    activate(boot, chosen ? chosen : written);
    if (boot->active->len == 0)
        activate(boot, fallback ? fallback : "default");
    return true;
}

static bool add_profile_files(Boot *boot, const char *path, const char *profile, GError **error) {
    static const char *const extensions[] = {"yaml", "yml", "properties"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < G_N_ELEMENTS(extensions); i++) {
        g_autofree char *sibling =
            g_strdup_printf("%.*s-%s.%s", (int)(dot - path), path, profile, extensions[i]);
        if (!g_file_test(sibling, G_FILE_TEST_EXISTS))
            continue;
        g_autoptr(GString) text = document_read(sibling, error);
        g_autoptr(GPtrArray) documents =
            text ? properties_parse(sibling, bytes_of_string(text), error) : NULL;
        if (!documents)
            return false;
        add_name(boot->named, profile);
        add_documents(boot, documents, true);
    }
    return true;
}

/* A mistyped profile would silently give the settings of another environment. */
static bool check_chosen(const Boot *boot, const char *chosen, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    add_names(names, chosen);
    for (guint i = 0; i < names->len; i++) {
        if (has(boot->named, names->pdata[i]) || g_str_equal(names->pdata[i], "default"))
            continue;
        g_autofree char *name = bytes_escape(bytes_of(names->pdata[i]));
        g_set_error(error, FAULT, FAULT_USAGE,
                    "--profile: no document in the file, and no file beside it, is for '%s'", name);
        return false;
    }
    return true;
}

Boot *boot_new(const char *path, Bytes text, const char *profiles, GError **error) {
    g_autoptr(GPtrArray) documents = properties_parse(path, text, error);
    if (!documents)
        return NULL;
    g_autoptr(Boot) boot = g_new(Boot, 1);
    *boot = (Boot){g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
                   g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    add_documents(boot, documents, false);
    if (!choose_profiles(boot, profiles, error))
        return NULL;
    g_ptr_array_set_size(boot->documents, 0);
    add_documents(boot, documents, true);
    for (guint i = 0; i < boot->active->len; i++)
        if (!add_profile_files(boot, path, boot->active->pdata[i], error))
            return NULL;
    return check_chosen(boot, profiles, error) ? g_steal_pointer(&boot) : NULL;
}

void boot_free(Boot *boot) {
    g_ptr_array_unref(boot->documents);
    g_ptr_array_unref(boot->active);
    g_ptr_array_unref(boot->named);
    g_free(boot);
}

static char *join_but(const GPtrArray *names, GPtrArray *left_out) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++)
        if (!left_out || !has(left_out, names->pdata[i]))
            g_string_append(g_string_append(text, text->len ? ", " : ""), names->pdata[i]);
    return bytes_escape(bytes_of_string(text));
}

char *boot_active_profiles(const Boot *boot) {
    return join_but(boot->active, NULL);
}

char *boot_idle_profiles(const Boot *boot) {
    return join_but(boot->named, boot->active);
}
