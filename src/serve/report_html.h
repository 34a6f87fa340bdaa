/* `report --format html`: the viewer's summary page and overview as one static file. */
#pragma once

#include "report/report.h"

report_writer report_html;
