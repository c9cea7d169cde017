# make deb: debhelper packs what `make install` lays out, so nothing is compiled a second time.

DEB_VERSION    ?= $(VERSION)
DEB_MAINTAINER ?= pcmfm local build <nobody@pcmfm.invalid>

DEB_NAME  = pcmfm_$(DEB_VERSION)_$(shell dpkg --print-architecture).deb
DEB_STAGE = $(BUILD)/deb/pcmfm
# The last commit's, so that the same programs always give the same package.
DEB_TIME  = $(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct 2>/dev/null),$(shell date +%s))

.PHONY: deb test-package

deb: $(PROGRAMS)
	@command -v dh >/dev/null || { echo "debhelper is missing: run 'make deps'." >&2; exit 1; }
	$(RM) -r $(BUILD)/deb
	$(MAKE) install-files DESTDIR=$(DEB_STAGE)/files PREFIX=/usr SYSCONFDIR=/etc UNITDIR=/lib/systemd/system
	cp -R systemd/debian $(DEB_STAGE)
	sed -i '/^Source:/a Maintainer: $(DEB_MAINTAINER)' $(DEB_STAGE)/debian/control
	printf 'pcmfm (%s) unstable; urgency=medium\n\n  * Built by make deb.\n\n -- %s  %s\n' \
	    '$(DEB_VERSION)' '$(DEB_MAINTAINER)' "$$(date -uRd @$(DEB_TIME))" >$(DEB_STAGE)/debian/changelog
	cd $(DEB_STAGE) && MAKEFLAGS= DH_QUIET=1 dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	mv $(BUILD)/deb/$(DEB_NAME) $(BUILD)
	@echo $(abspath $(BUILD)/$(DEB_NAME))

PACKAGE_TEST_TOOLS := bash-completion git lintian qemu-user systemd
PACKAGES           += $(if $(filter test-package,$(MAKECMDGOALS)),$(PACKAGE_TEST_TOOLS))

test-package: deb
	@dpkg -s $(PACKAGE_TEST_TOOLS) >/dev/null 2>&1 || \
	    { echo "Tools are missing: run 'make deps test-package'." >&2; exit 1; }
	PCMFM_DEB=$(abspath $(BUILD)/$(DEB_NAME)) $(WITH_PROGRAMS) \
	    -m pytest -p no:cacheprovider -q -rs tests/programs/package $(PYTEST_FLAGS)
