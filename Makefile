# make            builds pcmfmd and pcmfm into build/
# make deps       installs the Debian or Ubuntu packages that are missing
# make demo       runs the daemon against a 56 MS/s generator
# make test       runs the tests            make bench    runs the benchmarks
# make test-interop tries ours with GNU Radio, Chromium, promtool and Chapter 10 readers from PyPI
# make test-arm   cross-builds for 64-bit Arm, and tests the NEON kernels under qemu
# make fuzz       fuzzes the parsers        make soak     streams for 30 minutes, with faults
# make ber        measures error rates, and draws them; ber-echoes and ber-antennas are its parts
# make quality    measures how well soft bits and the DQM foretell errors
# make tolerances measures the receiver on bad links
# make wide       measures the receiver at modulation indices from 0.3 to 10
# make scan-rates measures how often pcmfm scan finds a signal
# make audio      measures error rates on discriminator audio
# make interference measures the receiver under tones and pulses
# make constants  derives the fitted constants again, and prints each beside its value
# make hashes     prints hashes of the receiver's output, to compare before and after a change
# make deb        builds a Debian package   make test-package installs and tries it, as root
# make lint       runs the linters          make install  honours PREFIX and DESTDIR
#
# CUDA=no leaves the GPU out, and CUDA=emulated runs its kernels on the CPU, for tests.
# SANITIZE=address,undefined or SANITIZE=thread instruments the build.
# WERROR=yes makes warnings errors. BUILD=DIR builds elsewhere. V=1 prints whole commands.

# One goal, with or without deps, uses every core. Several run in order, as `make clean all` and
# `make test bench` need. A -j on the command line wins.
ifeq ($(MAKELEVEL)$(word 2,$(filter-out deps,$(MAKECMDGOALS))),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory

# $(call step,LABEL) goes before a command, and stands for it in the output.
step = $(if $(filter 1,$(V)),,@printf '  %-5s%s\n' $(1) $(or $(2),$@);)
# $(call files_in,FOLDERS,PATTERN), at any depth.
files_in = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))

VERSION := 0.1.0
BUILD   ?= build
PREFIX  ?= /usr/local
PYTHON  ?= /usr/bin/python3
CFLAGS  ?= -O3 -g
NVCC    ?= $(or $(shell command -v nvcc),$(wildcard /usr/local/cuda/bin/nvcc))
CUDA    ?= $(if $(NVCC),yes,no)

# `make deps demo` installs only what the demonstration needs.
PACKAGES := build-essential pkg-config libliquid-dev libzmq3-dev libconfig-dev libjansson-dev \
            libarchive-dev zlib1g-dev libsystemd-dev libmicrohttpd-dev \
            libutf8proc-dev libsndfile1-dev libfftw3-dev python3-numpy python3-zmq
ifneq ($(sort $(MAKECMDGOALS)),demo deps)
PACKAGES += libcmocka-dev python3-pytest python3-pytest-xdist python3-matplotlib python3-venv \
            debhelper
endif
LIBRARIES := libzmq libconfig jansson libarchive zlib libsystemd libmicrohttpd libutf8proc sndfile \
             fftw3f

IS_CLANG  = $(findstring clang,$(shell $(CC) --version 2>/dev/null))
# gcc warns only where floats slip into double arithmetic; clang would at every widening too.
PROMOTION = $(if $(IS_CLANG),,-Wdouble-promotion)
WARNINGS  = -Wall -Wextra -Wpedantic -Wshadow -Wconversion $(PROMOTION) -Wformat=2 -Wvla \
            -Wundef -Wno-psabi -Wcast-qual -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LANGUAGE := -std=c11 -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPCMFM_VERSION=\"$(VERSION)\"
# Samples are finite once they are converted, so arithmetic need not check for NaN or set errno.
ARITHMETIC = -fno-math-errno -fno-trapping-math -ffp-contract=fast \
             $(shell $(CC) -Werror -fcx-limited-range -E -xc /dev/null >/dev/null 2>&1 && echo -fcx-limited-range)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(ARITHMETIC) $(SANITIZER) -pthread $(CPPFLAGS) $(CFLAGS)
LINK    = $(CC) $(SANITIZER) -pthread -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
LIBS    = $(shell pkg-config --libs $(LIBRARIES)) -lliquid -lm $(CUDA_LIBS) $(LDLIBS)

CUDA_WARNINGS = -Wall -Wextra -Wno-missing-field-initializers $(if $(WERROR),-Werror)
ifeq ($(CUDA),yes)
# Machine code for Turing to Hopper (Ada runs that of 86), and PTX that the driver compiles for
# anything newer.
CUDA_ARCHS  ?= $(filter 75 80 86 90,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
ARCHS       := $(shell printf '%s\n' $(CUDA_ARCHS) | sort -nu)
CUDA_COMPILE = $(NVCC) -std=c++17 -I. -O3 -lineinfo --threads 0 $(addprefix -Xcompiler=,$(CUDA_WARNINGS)) \
               $(if $(WERROR),-Werror all-warnings) $(NVCCFLAGS) \
               -DPCMFM_CUDA_ARCHS=\"$(subst $() ,/,$(ARCHS:%=sm_%) compute_$(firstword $(ARCHS)))\"
# $(call gencode,ARCHS) assembles all their machine code from the oldest one's PTX, since making PTX
# takes most of the time. Only half precision uses instructions that came with Ampere.
gencode      = $(foreach code,$(1:%=sm_%) $(addprefix compute_,$(firstword $(1))), \
                   -gencode arch=compute_$(firstword $(1)),code=$(code))
CUDA_CODE    = $(call gencode,$(ARCHS))
$(patsubst %,$(BUILD)/obj/gpu/pcmfm/%.o,msd carrier_search): CUDA_CODE = \
    $(call gencode,$(filter 7%,$(ARCHS))) $(call gencode,$(filter-out 7%,$(ARCHS)))
# The static runtime opens the driver only when asked for a GPU, so one binary serves every host.
CUDA_LIBS   := $(shell $(NVCC) --dryrun -o x x.o 2>&1 | sed -n 's/^.. LIBRARIES=//p') \
               -lcudart_static -lstdc++ -ldl -lrt
GPU_SOURCES := $(filter-out gpu/bench/% gpu/emulator/%,$(call files_in,gpu,*.cu))
# The front end's and the synchroniser's estimates are far noisier than the GPU's quick roots,
# quotients and sines. The detectors and the solver are tested against references, and stay exact.
EXACT_CUDA  := gpu/linalg/% gpu/pcmfm/msd.cu gpu/pcmfm/trellis.cu gpu/pcmfm/cuda_detector.cu
$(patsubst %.cu,$(BUILD)/obj/%.o,$(filter-out $(EXACT_CUDA),$(GPU_SOURCES))): FILE_FLAGS = --use_fast_math
else ifeq ($(CUDA),emulated)
CUDA_COMPILE = $(CXX) -xc++ -std=c++17 -I. -Igpu/emulator $(CFLAGS) $(SANITIZER) $(CUDA_WARNINGS) \
               -Wno-unknown-pragmas -fno-strict-aliasing -DPCMFM_CUDA_ARCHS=\"emulated\"
CUDA_LIBS   := -lstdc++
GPU_SOURCES := $(filter-out gpu/bench/%,$(call files_in,gpu,*.cu))
else
GPU_SOURCES := gpu/receiver/absent.c
endif

# `make deps` may be about to install the compiler, which will then be the native one.
MACHINE     := $(shell $(CC) -dumpmachine 2>/dev/null || uname -m)
IS_X86      := $(filter x86_64%,$(MACHINE))
SIMD_LEVELS := plain $(if $(IS_X86),avx2 avx512) $(if $(filter aarch64%,$(MACHINE)),neon)

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))
MAINS    := daemon/pcmfmd/main.c daemon/pcmfm/main.c
KERNELS  := $(call files_in,dsp,kernels.c)
KERNEL_OBJECTS := $(foreach level,$(SIMD_LEVELS),$(KERNELS:%.c=$(BUILD)/obj/%.$(level).o))
SOURCES  := $(filter-out $(MAINS) $(KERNELS),$(call files_in,dsp daemon,*.c))
ARCHIVE  := $(BUILD)/libpcmfm.a
PROGRAMS := $(BUILD)/pcmfmd $(BUILD)/pcmfm

.PHONY: all deps install uninstall clean FORCE
.DELETE_ON_ERROR:

all: $(PROGRAMS)

$(BUILD)/pcmfmd: $(call objects,daemon/pcmfmd/main.c) $(ARCHIVE)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

$(BUILD)/pcmfm: $(call objects,daemon/pcmfm/main.c) $(ARCHIVE)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

# CUDA and the kernels come first, because they take longest.
$(ARCHIVE): $(call objects,$(GPU_SOURCES)) $(KERNEL_OBJECTS) $(call objects,$(SOURCES))
	@$(RM) $@
	$(call step,AR)$(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(call step,CC,$<)$(COMPILE) $(FILE_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.cu $(BUILD)/flags
	@mkdir -p $(@D)
	$(call step,CUDA,$<)$(CUDA_COMPILE) $(CUDA_CODE) $(FILE_FLAGS) -MMD -MP -c $< -o $@

# Only a kernels.c may use wider instructions; dsp/base/simd.c decides at run time who calls them.
$(BUILD)/obj/%.plain.o:  FILE_FLAGS = -DLANES=1
$(BUILD)/obj/%.avx2.o:   FILE_FLAGS = -DLANES=8 -mavx2 -mfma
$(BUILD)/obj/%.avx512.o: FILE_FLAGS = -DLANES=16 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma
# On Arm, gcc reorders loads before it allocates registers, and then spills them. That makes MSD and
# the channel filter two thirds longer.
$(BUILD)/obj/%.neon.o:   FILE_FLAGS = -DLANES=4 $(if $(IS_CLANG),,-fno-schedule-insns) $(NEON_FLAGS)

# ThreadSanitizer would spend most of its time in the kernels after the front end, although they
# touch only their own receiver's state. The code around them is still checked. The fuzzers are for
# the parsers, and instrumenting these kernels would take most of their build.
$(foreach folder,diversity equalizer fsk interference linalg pcmfm,$(BUILD)/obj/dsp/$(folder)/kernels.%.o): \
    private SANITIZER += $(if $(filter thread fuzzer%,$(SANITIZE)),-fno-sanitize=all)

define kernel_rule
$$(BUILD)/obj/%.$(1).o: %.c $$(BUILD)/flags
	@mkdir -p $$(@D)
	$$(call step,CC,'$$< ($(1))')$$(COMPILE) $$(FILE_FLAGS) -MMD -MP -c $$< -o $$@
endef
$(foreach level,$(SIMD_LEVELS),$(eval $(call kernel_rule,$(level))))

# The assembler reads these, which the compiler cannot tell us.
$(call objects,daemon/monitor/routes.c): $(wildcard daemon/monitor/page/*)

# Rewritten only when the flags change, which then rebuilds everything.
$(BUILD)/flags: FORCE | $(filter deps,$(MAKECMDGOALS))
	@pkg-config --exists $(LIBRARIES) || { echo "Libraries are missing: run 'make deps'." >&2; exit 1; }
	@$(if $(filter yes emulated,$(CUDA)),,echo "$(if $(NVCC),CUDA=no,nvcc was not found): building the CPU-only programs.")
	@mkdir -p $(@D)
	@echo '$(COMPILE) $(CUDA_COMPILE)' | cmp -s - $@ || echo '$(COMPILE) $(CUDA_COMPILE)' >$@

deps:
	@missing=$$(for package in $(PACKAGES) $(MORE_PACKAGES); do \
	    dpkg-query -Wf '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; done); \
	[ -n "$$missing" ] || exit 0; \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	$$sudo apt-get update && \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $$missing

clean:
	$(RM) -r $(BUILD)

include systemd/install.mk
include tests/tests.mk
include tests/arm.mk
-include $(call files_in,$(BUILD)/obj,*.d)
