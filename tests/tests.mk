# Tests, benchmarks, the demonstration and the linters.

SUPPORT      := $(call objects,$(wildcard tests/support/*.c))
UNIT_TESTS   := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))

BENCH_SOURCES := $(wildcard tests/bench/*.c)
ifeq ($(CUDA),yes)
BENCH_SOURCES += $(wildcard gpu/bench/*.cu)
$(call objects,tests/bench/main.c): DEFINES := -DBENCH_HAS_CUDA
else
BENCH_SOURCES := $(filter-out tests/bench/gpu_%,$(BENCH_SOURCES))
endif

.PHONY: test test-unit test-programs bench demo

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/bench: $(call objects,$(BENCH_SOURCES)) $(SUPPORT) $(ARCHIVE)
	$(LINK) $^ $(LIBS) -o $@

bench: $(BUILD)/bench
	@$< $(SECTIONS)

test: test-unit test-programs

test-unit: $(UNIT_TESTS)
	@failed=0; for test in $^; do echo "$$test"; $$test || failed=1; done; exit $$failed

test-programs: $(PROGRAMS)
	PCMFM_BIN=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -p no:cacheprovider -q -rs tests/programs $(PYTEST_FLAGS)

demo: $(PROGRAMS)
	@PCMFM_BIN=$(abspath $(BUILD)) $(PYTHON) -B tests/programs/demo.py
