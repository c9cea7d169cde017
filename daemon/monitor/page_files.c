#include "daemon/monitor/page_files.h"

// C11 has no #embed, so the assembler reads them.
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl " #name "\n" #name ":\n"                                                       \
            ".incbin \"daemon/monitor/page/" file "\"\n"                                           \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(PAGE_HTML, "index.html");
EMBED(PAGE_STYLE, "style.css");
EMBED(PAGE_ICON, "icon.svg");
EMBED(PAGE_MAIN_SCRIPT, "main.js");
EMBED(PAGE_PANELS_SCRIPT, "panels.js");
EMBED(PAGE_PLOTS_SCRIPT, "plots.js");
EMBED(PAGE_WORDING_SCRIPT, "wording.js");
