# make install and make uninstall. A configuration that is already there is never touched.

BINDIR      ?= $(PREFIX)/bin
SYSCONFDIR  ?= /etc
UNITDIR     ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
DOCDIR      ?= $(PREFIX)/share/doc/pcmfm

UNITS            := pcmfmd.service pcmfmd@.service
INSTALLED_CONFIG := $(DESTDIR)$(SYSCONFDIR)/pcmfm/pcmfmd.conf

install: $(PROGRAMS)
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(PROGRAMS)
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" $(addprefix systemd/,$(UNITS))
	cd "$(DESTDIR)$(UNITDIR)" && sed -i \
	    's|/usr/local/bin/pcmfmd --config /etc/|$(BINDIR)/pcmfmd --config $(SYSCONFDIR)/|' $(UNITS)
	install -D -m 644 systemd/pcmfm.sysusers "$(DESTDIR)$(SYSUSERSDIR)/pcmfm.conf"
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" $(wildcard docs/*.md)
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/examples" $(wildcard config/*)
	[ -e "$(INSTALLED_CONFIG)" ] || install -D -m 644 config/pcmfmd.conf "$(INSTALLED_CONFIG)"
	@echo "To start the service: systemd-sysusers && systemctl daemon-reload && systemctl enable --now pcmfmd"

uninstall:
	$(RM) $(foreach program,$(notdir $(PROGRAMS)),"$(DESTDIR)$(BINDIR)/$(program)")
	$(RM) $(foreach unit,$(UNITS),"$(DESTDIR)$(UNITDIR)/$(unit)")
	$(RM) "$(DESTDIR)$(SYSUSERSDIR)/pcmfm.conf"
	$(RM) -r "$(DESTDIR)$(DOCDIR)"
