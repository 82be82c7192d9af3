#include "elements.h"

bool cudavision::register_kernel(GstPlugin* /*plugin*/) { return true; }
