# make install and make uninstall. A configuration that is already there is never touched.

BINDIR        ?= $(PREFIX)/bin
SYSCONFDIR    ?= /etc
UNITDIR       ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR   ?= $(PREFIX)/lib/sysusers.d
DOCDIR        ?= $(PREFIX)/share/doc/pcmfm
MANDIR        ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

UNITS            := pcmfmd.service pcmfmd@.service
MANUAL_PAGES     := $(patsubst docs/man/%.in,%,$(wildcard docs/man/*.in))
INSTALLED_CONFIG := $(DESTDIR)$(SYSCONFDIR)/pcmfm/pcmfmd.conf

.PHONY: install-files

install: install-files
	@echo "To start the service: systemd-sysusers && systemctl daemon-reload && systemctl enable --now pcmfmd"

# The manual pages are written in place, so that `sudo make install` leaves nothing of root's in BUILD.
install-files: $(PROGRAMS)
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(PROGRAMS)
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" $(addprefix systemd/,$(UNITS))
	cd "$(DESTDIR)$(UNITDIR)" && sed -i \
	    's|/usr/local/bin/pcmfmd --config /etc/|$(BINDIR)/pcmfmd --config $(SYSCONFDIR)/|' $(UNITS)
	install -D -m 644 systemd/pcmfm.sysusers "$(DESTDIR)$(SYSUSERSDIR)/pcmfm.conf"
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" $(wildcard docs/*.*)
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/examples" $(wildcard config/*)
	umask 022 && $(PYTHON) -B systemd/manual.py --programs $(BUILD) --into "$(DESTDIR)$(MANDIR)" \
	    --sysconfdir "$(SYSCONFDIR)" --docdir "$(DOCDIR)" $(MANUAL_PAGES:%=docs/man/%.in)
	install -D -m 644 systemd/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/pcmfm"
	ln -sf pcmfm "$(DESTDIR)$(COMPLETIONDIR)/pcmfmd"
	[ -e "$(INSTALLED_CONFIG)" ] || install -D -m 644 config/pcmfmd.conf "$(INSTALLED_CONFIG)"

uninstall:
	$(RM) $(foreach program,$(notdir $(PROGRAMS)),"$(DESTDIR)$(BINDIR)/$(program)")
	$(RM) $(foreach program,$(notdir $(PROGRAMS)),"$(DESTDIR)$(COMPLETIONDIR)/$(program)")
	$(RM) $(foreach page,$(MANUAL_PAGES),"$(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(page)")
	$(RM) $(foreach unit,$(UNITS),"$(DESTDIR)$(UNITDIR)/$(unit)")
	$(RM) "$(DESTDIR)$(SYSUSERSDIR)/pcmfm.conf"
	$(RM) -r "$(DESTDIR)$(DOCDIR)"

include systemd/deb.mk
