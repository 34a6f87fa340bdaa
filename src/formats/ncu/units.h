#pragma once

/*
 * The factor that takes a value in a unit as ncu prints it ("Kbyte", "us", "sector/ns") to bytes, to ns, and to a rate
 * per second. `base`, unless NULL, gets the name of the resulting unit, for the caller to free.
 */
double ncu_unit_scale(const char *unit, char **base);
