# shellcheck shell=bash
# Prometheus and redis_exporter, for the tests of the alert rules and the dashboard.

# Unpacks them into the cache, because installing them would start two services.
unpack_prometheus() {
    local prefix=$CACHE/prometheus archive
    [[ ! -e $prefix/.complete ]] || return 0
    step "Unpacking prometheus and prometheus-redis-exporter from apt"
    rm -rf "$prefix"
    mkdir -p "$prefix"
    as_root apt-get -qq update || echo "dev: apt-get update failed; trying anyway" >&2
    (cd "$prefix" && quietly apt-get download prometheus prometheus-redis-exporter)
    # Where promtool is a package of its own, prometheus no longer holds it.
    if [[ -n $(apt-cache madison promtool) ]]; then
        (cd "$prefix" && quietly apt-get download promtool)
    fi
    for archive in "$prefix"/*.deb; do
        dpkg-deb --extract "$archive" "$prefix"
        rm "$archive"
    done
    touch "$prefix/.complete"
}
