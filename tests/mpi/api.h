// convoy.h, for a program that gets Convoy only by the preload.
#pragma once

#include "convoy.h"
#include "tests/mpi/forms.h"

#define CONVOY_API(name) reinterpret_cast<decltype(&(name))>(::test::find_function(#name))
