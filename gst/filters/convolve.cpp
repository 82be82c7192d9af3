#include "elements.h"

bool cudavision::register_convolve(GstPlugin* /*plugin*/) { return true; }
