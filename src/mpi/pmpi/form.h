#pragma once

namespace convoy::mpi {

enum class Form : char { blocking, nonblocking, persistent };

}  // namespace convoy::mpi
