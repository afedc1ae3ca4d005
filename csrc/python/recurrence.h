#pragma once

#include "python/binding.h"

extern PyMethodDef py_recurrence_methods[];
