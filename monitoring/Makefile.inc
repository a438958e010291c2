dist_pkgdata_DATA = monitoring/springclean.dashboard.json monitoring/springclean.rules.yml
