#include "redis/tls.h"

#include "base/fault.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdbool.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

static const char *reason_of(unsigned long code) {
    return ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code))
                                  : ERR_reason_error_string(code);
}

static bool loaded(int result, const char *path, GError **error) {
    if (result != 1) {
        const char *reason = reason_of(ERR_peek_error());
        g_set_error(error, FAULT, FAULT_CONFIG, "cannot use %s for TLS: %s", path,
                    reason ? reason : "unknown format");
    }
    ERR_clear_error();
    return result == 1;
}

static bool load_files(SSL_CTX *context, const TlsOptions *options, GError **error) {
    const char *key_file = options->key_file ? options->key_file : options->cert_file;
    if (!options->ca_file)
        SSL_CTX_set_default_verify_paths(context);
    else if (!loaded(SSL_CTX_load_verify_file(context, options->ca_file), options->ca_file, error))
        return false;
    if (!options->cert_file)
        return true;
    /* An empty pass phrase makes an encrypted key an error instead of a prompt. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (char *)"");
    return loaded(SSL_CTX_use_certificate_chain_file(context, options->cert_file),
                  options->cert_file, error) &&
           loaded(SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM), key_file,
                  error);
}

SSL *tls_session_new(const TlsOptions *options, const char *host, GError **error) {
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (!load_files(context, options, error))
        return NULL;

    /* A valid chain alone would let any certified server pose as ours. SSL_set1_host takes
     * addresses too; SNI does not. */
    g_autofree char *name = g_strdup(options->server_name ? options->server_name : host);
    /* A final dot only keeps the resolver from its search list. Certificates and SNI have none. */
    if (g_str_has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    SSL *session = SSL_new(context);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!*name || SSL_set1_host(session, name) != 1 ||
        (!g_hostname_is_ip_address(name) && SSL_set_tlsext_host_name(session, name) != 1)) {
        g_set_error(error, FAULT, FAULT_CONFIG, "\"%s\" cannot be the name of a TLS server", name);
        SSL_free(session);
        return NULL;
    }
    return session;
}

const char *tls_failure(const SSL *session, unsigned long code) {
    long verification = SSL_get_verify_result(session);
    if (verification != X509_V_OK)
        return X509_verify_cert_error_string(verification);
    return ERR_GET_LIB(code) == ERR_LIB_SSL ? reason_of(code) : NULL;
}
