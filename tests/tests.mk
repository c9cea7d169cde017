# Tests, benchmarks, the demonstration and the linters.

SUPPORT       := $(call objects,$(wildcard tests/support/*.c))
UNIT_TESTS    := $(patsubst %.c,$(BUILD)/%,$(call files_in,tests,test_*.c))
BENCH_SOURCES := $(wildcard tests/bench/*.c)
ifeq ($(CUDA),yes)
BENCH_SOURCES += $(wildcard gpu/bench/*.cu)
$(call objects,tests/bench/main.c tests/bench/paper.c tests/bench/solver.c): FILE_FLAGS = -DBENCH_HAS_CUDA
BENCH_LIBS    := -lcusolver
else
BENCH_SOURCES := $(filter-out tests/bench/gpu_%,$(BENCH_SOURCES))
endif
WITH_PROGRAMS = PCMFM_BIN=$(abspath $(BUILD)) $(PYTHON) -B

.PHONY: test test-unit test-programs test-interop test-threads test-emulated test-gpu-sanitizer \
        fuzz run-fuzzers soak bench ber ber-echoes ber-antennas quality tolerances scan-rates \
        constants interference look-ahead audio wide hashes demo lint

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT) $(ARCHIVE)
	@mkdir -p $(@D)
	$(call step,LINK)$(LINK) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/bench: $(call objects,$(BENCH_SOURCES) $(patsubst %,tests/support/%.c,link direct_msd linear_system)) $(ARCHIVE)
	$(call step,LINK)$(LINK) $^ $(LIBS) $(BENCH_LIBS) -o $@

test: test-unit test-programs

# Each is a target of its own, so that they run side by side. Only a failure prints its whole log.
UNIT_RUNS := $(addsuffix .run,$(UNIT_TESTS))
.PHONY: $(UNIT_RUNS)
test-unit: $(UNIT_RUNS)
$(UNIT_RUNS): %.run: %
	@$(EMULATOR) $< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "  TEST $*:" $$(grep -E '(PASSED|SKIPPED) +\] [0-9]+ test' $<.log | cut -d'(' -f1)

# The emulator can be told to fail. A real GPU needs this to make it.
GPU_FAULT := $(if $(filter yes,$(CUDA)),$(BUILD)/gpu-fault.so)
$(BUILD)/gpu-fault.so: tests/programs/gpu_fault.c $(BUILD)/flags
	$(call step,CC,$<)$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -shared -fPIC -pthread $< -ldl -o $@

test-programs: $(PROGRAMS) $(GPU_FAULT)
	$(WITH_PROGRAMS) -m pytest -p no:cacheprovider -q -rfs -n $$(nproc) tests/programs $(PYTEST_FLAGS)

# Programs that others wrote work with ours: the system's GNU Radio, Chromium and promtool, and
# readers from PyPI, which go into the build folder.
INTEROP_PACKAGES := gnuradio chromium chromium-driver python3-selenium prometheus
PACKAGES         += $(if $(filter test-interop,$(MAKECMDGOALS)),$(INTEROP_PACKAGES))

$(BUILD)/interop/ready: tests/programs/interop/requirements.txt | $(filter deps,$(MAKECMDGOALS))
	$(PYTHON) -m venv --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

test-interop: $(PROGRAMS) $(BUILD)/interop/ready
	@for program in grcc chromedriver promtool; do command -v $$program >/dev/null || \
	    { echo "$$program is missing: run 'make deps test-interop'." >&2; exit 1; }; done
	PCMFM_BIN=$(abspath $(BUILD)) $(BUILD)/interop/bin/python -B \
	    -m pytest -p no:cacheprovider -q tests/programs/interop $(PYTEST_FLAGS)

# The tests that run more than one thread, for a build with SANITIZE=thread.
test-threads: PYTEST_FLAGS += -m "threaded and not heavy"
test-threads: test-programs $(BUILD)/tests/daemon/base/test_ring
	$(BUILD)/tests/daemon/base/test_ring

# The tests of the programs that are short enough for a build with CUDA=emulated.
test-emulated: PYTEST_FLAGS += -m emulated
test-emulated: test-programs

# libFuzzer comes with clang, so the fuzzers get a build of their own. Each keeps what it has found
# worth trying in a folder beside it, and there too an input that made it fail.
FUZZ_SECONDS ?= 20
FUZZERS      := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CUDA=no CFLAGS="-O1 -g" \
	    SANITIZE=fuzzer-no-link,address,undefined,float-cast-overflow run-fuzzers

$(FUZZERS:%=$(BUILD)/fuzz-%): $(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(ARCHIVE)
	$(call step,LINK)$(LINK) -fsanitize=fuzzer $^ $(LIBS) -o $@

fuzz-seeds:
	@PYTHONPATH=tests/programs $(PYTHON) -B tests/fuzz/seeds.py $(BUILD)/corpus

FUZZ_RUNS := $(addprefix run-fuzzer-,$(FUZZERS))
.PHONY: fuzz-seeds $(FUZZ_RUNS)
run-fuzzers: $(FUZZ_RUNS)
$(FUZZ_RUNS): run-fuzzer-%: $(BUILD)/fuzz-% fuzz-seeds
	@echo "fuzzing $*"
	@LSAN_OPTIONS=suppressions=tests/programs/leak-sanitizer.supp:print_suppressions=0 \
	    $< -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=20 -max_len=4096 \
	        -verbosity=0 -print_funcs=0 -print_final_stats=1 -close_fd_mask=2 -artifact_prefix=$(BUILD)/$*- \
	        $(BUILD)/corpus/$*

soak: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/soak.py $(SOAK_FLAGS)

# Under racecheck the equalizer's fit takes longer than the host would wait for a GPU, so these
# tests get a build of their own that waits longer.
PATIENT_BUILD := $(BUILD)/patient
PATIENT_TESTS := $(patsubst %.c,$(PATIENT_BUILD)/%,$(call files_in,tests/gpu,test_*.c))
test-gpu-sanitizer:
	$(MAKE) BUILD=$(PATIENT_BUILD) NVCCFLAGS="$(NVCCFLAGS) -DGPU_PATIENCE_S=600" $(PATIENT_TESTS)
	for test in $(PATIENT_TESTS); do for tool in memcheck initcheck synccheck racecheck; do \
	    compute-sanitizer --tool $$tool --error-exitcode 1 $$test || exit; done; done

# Sections are parts of one program, or scripts that run the built programs from outside.
BENCH_SCRIPTS := against_gnuradio channelizer defaults diversity files latency live watching
PROGRAM_SECTIONS = $(filter-out $(BENCH_SCRIPTS),$(SECTIONS))
bench: $(BUILD)/bench $(PROGRAMS)
	@$(if $(SECTIONS),$(if $(PROGRAM_SECTIONS),$< $(PROGRAM_SECTIONS)),$<)
	@for script in $(filter $(BENCH_SCRIPTS),$(or $(SECTIONS),$(BENCH_SCRIPTS))); do \
	    PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/$$script.py || exit; done

ber-echoes: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/multipath.py

ber-antennas: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/antennas_ber.py docs/ber-antennas.svg

ber: $(PROGRAMS) ber-echoes ber-antennas
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/ber.py docs/ber.svg

quality: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/quality.py

tolerances: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/tolerances.py $(SECTIONS)

interference: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/interference.py

audio: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/audio.py

look-ahead: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/look_ahead.py

wide: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/wide.py

scan-rates: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/scan.py
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/scan_packets.py

$(BUILD)/constants: $(call objects,tests/measure/constants.c tests/support/link.c) $(ARCHIVE)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

constants: $(BUILD)/constants
	@$<

hashes: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/hashes.py $(SECTIONS)

demo: $(PROGRAMS)
	@$(WITH_PROGRAMS) tests/programs/demo.py

C_FILES    := $(call files_in,dsp gpu daemon tests,*.c)
CUDA_FILES := $(call files_in,gpu,*.cu)
HEADERS    := $(call files_in,dsp gpu daemon tests,*.h) $(call files_in,gpu,*.cuh)

lint: $(addprefix tidy/,$(C_FILES) $(CUDA_FILES))
	@clang-format --dry-run -Werror $(C_FILES) $(CUDA_FILES) $(HEADERS) $(wildcard daemon/monitor/page/*.js)
	$(PYTHON) -B tests/layers.py
	shellcheck .ci/run systemd/completion.bash $(addprefix systemd/debian/,postinst prerm postrm)
	ruff check --no-cache .
	ruff format --no-cache --check .
	MYPYPATH=tests/programs mypy --strict --cache-dir $(BUILD)/mypy \
	    tests/layers.py tests/programs/demo.py tests/measure/*.py tests/fuzz/*.py systemd/manual.py

tidy/%/kernels.c: TIDY_FLAGS = -DLANES=$(if $(IS_X86),16,1)

# One file a run: given several, clang-tidy 14 carries state from one to the next.
tidy/%.c:
	@clang-tidy --quiet $*.c -- $(LANGUAGE) $(if $(IS_X86),-march=skylake-avx512) $(TIDY_FLAGS)

# Clang's own CUDA headers lag behind the toolkit's, so it reads the emulator's.
tidy/%.cu:
	@clang-tidy --quiet $*.cu -- -xc++ -std=c++17 -I. -Igpu/emulator -DPCMFM_CUDA_ARCHS=\"\"
