#include "canter/core/array.hpp"

namespace canter {

// In one piece where it can, since Eigen's copy costs far more for each row than a narrow one
// holds.
void Scratch::assign(MatrixIn from) {
  if (from.outerStride() == from.cols()) {
    std::copy_n(from.data(), from.size(), reserve(from.size()));
  } else {
    matrix(from.rows(), from.cols()) = from;
  }
}

void exp_of_each(VectorView values) { values = values.exp(); }
void log_of_each(VectorView values) { values = values.log(); }
float dot(ConstVectorView a, ConstVectorView b) { return (a * b).sum(); }

}  // namespace canter
