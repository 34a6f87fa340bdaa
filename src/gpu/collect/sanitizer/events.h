/* The Compute Sanitizer API as the source of events (gpu/collect/source.h). It and CUPTI exclude each other. */
#pragma once

#include "gpu/collect/source.h"

extern const struct event_source sanitizer_source;
