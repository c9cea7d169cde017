// The files in page/, as text within the program.
#pragma once

extern const char PAGE_HTML[], PAGE_STYLE[], PAGE_ICON[];
extern const char PAGE_MAIN_SCRIPT[], PAGE_PANELS_SCRIPT[], PAGE_PLOTS_SCRIPT[],
    PAGE_WORDING_SCRIPT[];
