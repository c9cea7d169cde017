# make test-arm: cross-builds for 64-bit Arm, and runs the NEON kernels' tests under qemu-user.

ARM_BUILD := $(BUILD)/arm64
ARM_ROOT  := $(abspath $(ARM_BUILD))/root
ARM_TOOLS := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
PACKAGES  += $(if $(filter test-arm,$(MAKECMDGOALS)),$(ARM_TOOLS))

# The tests that are listed for each instruction set, but for two that take half a minute each.
ARM_TESTS  = $(filter-out %/test_equalizer.c %/test_receiver.c, \
                 $(shell grep -l AT_EACH_SIMD_LEVEL $(call files_in,tests,test_*.c)))
ARM_FILTER = *neon

# This apt has lists and a cache of its own, so it needs no root and leaves the system's alone.
ARM_APT = apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 \
          -o Dir::State=$(ARM_ROOT)/apt -o Dir::State::status=/dev/null -o Dir::Cache=$(ARM_ROOT)/apt

$(ARM_ROOT)/ready: | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)/apt/lists/partial $(@D)/apt/archives/partial
	$(call step,APT,$(@D))$(ARM_APT) update
	@$(ARM_APT) install --download-only --no-install-recommends $(filter lib%-dev zlib%-dev,$(PACKAGES))
	@for package in $(@D)/apt/archives/*.deb; do dpkg-deb --extract $$package $(@D) || exit; done
	@$(RM) -r $(@D)/apt
	@touch $@

# To save time, only the NEON kernels are optimised as in a real build. The CPU is a Raspberry Pi 4's.
.PHONY: test-arm
test-arm: $(ARM_ROOT)/ready
	@dpkg -s $(ARM_TOOLS) >/dev/null 2>&1 || { echo "Tools are missing: run 'make deps test-arm'." >&2; exit 1; }
	@PKG_CONFIG_LIBDIR=$(ARM_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM_ROOT)/usr/share/pkgconfig \
	CMOCKA_TEST_FILTER='$(ARM_FILTER)' $(MAKE) BUILD=$(ARM_BUILD) CUDA=no CFLAGS=-O1 NEON_FLAGS=-O3 \
	    CC="aarch64-linux-gnu-gcc --sysroot=$(ARM_ROOT)" AR=aarch64-linux-gnu-ar \
	    EMULATOR="qemu-aarch64 -cpu cortex-a72 -L $(ARM_ROOT)" $(ARM_TESTS:%.c=$(ARM_BUILD)/%.run) all
