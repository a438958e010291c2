# Every page is installed, so that none has to be listed.
EXTRA_DIST += CHANGELOG.md README.md docs

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(docdir)"
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.svg "$(DESTDIR)$(docdir)"

uninstall-local:
	for page in $(srcdir)/docs/*.md $(srcdir)/docs/*.svg; do rm -f "$(DESTDIR)$(docdir)/$${page##*/}"; done
