# systemd looks under both /usr/lib and /usr/local/lib, never under a libdir such as lib64.
systemdunitdir = $(prefix)/lib/systemd/system
catalogdir = $(prefix)/lib/systemd/catalog
sysusersdir = $(prefix)/lib/sysusers.d
tmpfilesdir = $(prefix)/lib/tmpfiles.d

services = systemd/springclean@.service systemd/springclean-sweep@.service
systemdunit_DATA = $(services)
dist_systemdunit_DATA = systemd/springclean-sweep@.timer
dist_catalog_DATA = systemd/springclean.catalog
dist_sysusers_DATA = systemd/sysusers.d/springclean.conf
dist_tmpfiles_DATA = systemd/tmpfiles.d/springclean.conf
EXTRA_DIST += $(services:=.in) systemd/common.conf
CLEANFILES += $(services)

# Each template ends in its [Service] section, which common.conf continues.
$(services): $(services:=.in) systemd/common.conf Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && \
	$(SED) 's|[@]bindir[@]|$(bindir)|' $(srcdir)/$@.in $(srcdir)/systemd/common.conf >$@
