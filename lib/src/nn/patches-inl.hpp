// What a convolution needs beside its products.

HWY_INLINE V load_floats(const float* from) { return hn::LoadU(d, from); }
HWY_INLINE V load_floats(const std::uint8_t* from) {
  const hn::RebindToSigned<D> whole;
  return hn::ConvertTo(d, hn::PromoteTo(whole, hn::LoadU(hn::Rebind<std::uint8_t, D>(), from)));
}

template <class Pixel>
void scale(const Pixel* from, Size size, float shift, float factor, float* to) {
  Size i = 0;
  for (; i + lanes <= size; i += lanes) {
    hn::StoreU(hn::Mul(hn::Sub(load_floats(from + i), hn::Set(d, shift)), hn::Set(d, factor)), d,
               to + i);
  }
  for (; i < size; ++i) to[i] = (static_cast<float>(from[i]) - shift) * factor;
}

void relu_slope(const float* outputs, const float* deltas, Size size, float* to) {
  Size i = 0;
  for (; i + lanes <= size; i += lanes) {
    const auto is_open = hn::Gt(hn::LoadU(d, outputs + i), hn::Zero(d));
    hn::StoreU(hn::IfThenElseZero(is_open, hn::LoadU(d, deltas + i)), d, to + i);
  }
  for (; i < size; ++i) to[i] = outputs[i] > 0 ? deltas[i] : 0;
}

/// Calls `inside(patch, place in it, place in the images, size)` for each run of a patch's numbers
/// that lies in one piece in the images, and `outside(patch, place in it, size)` for each run of
/// zeros, in order. Either may go on to the end of its last vector.
template <class Inside, class Outside>
HWY_INLINE void for_each_run(const Window& window, Size first, Size count, const Inside& inside,
                             const Outside& outside) {
  const Window w = window;
  const Size pitch = w.width * w.pixel;
  const Size span = w.kernel * w.channels;
  const Size size = w.kernel * span;
  Size image = first / (w.out_height * w.out_width) * w.height * pitch;
  Size y = first / w.out_width % w.out_height;
  Size x = first % w.out_width;
  for (Size patch = 0; patch < count; ++patch) {
    const Size top = y * w.stride - w.padding;
    const Size left = x * w.stride - w.padding;
    const Size corner = image + top * pitch + left * w.pixel;
    if (w.pixel == w.channels && std::min(top, left) >= 0 && top + w.kernel <= w.height &&
        left + w.kernel <= w.width) {
      for (Size row = 0; row < w.kernel; ++row)
        inside(patch, row * span, corner + row * pitch, span);
      outside(patch, size, padded(size) - size);
    } else {
      const Size from = std::max<Size>(0, -left);
      const Size to = std::min(w.kernel, w.width - left);
      const Size pixels = w.pixel == w.channels ? to - from : 1;
      Size done = 0;
      for (Size row = std::max<Size>(0, -top); row < std::min(w.kernel, w.height - top); ++row) {
        for (Size column = from; column < to; column += pixels) {
          const Size place = row * span + column * w.channels;
          outside(patch, done, place - done);
          inside(patch, place, corner + row * pitch + column * w.pixel, pixels * w.channels);
          done = place + pixels * w.channels;
        }
      }
      outside(patch, done, padded(size) - done);
    }
    if (++x < w.out_width) continue;
    x = 0;
    if (++y < w.out_height) continue;
    y = 0;
    image += w.height * pitch;
  }
}

/// Whatever a run writes past its end, the next one overwrites.
void unfold(const Window& window, const float* images, Size first, Size count,
            Rows<float> patches) {
  for_each_run(
      window, first, count,
      [=](Size patch, Size place, Size source, Size size) HWY_ATTR {
        float* to = patches.from(patch, place).data;
        for (Size i = 0; i < size; i += lanes)
          hn::StoreU(hn::LoadU(d, images + source + i), d, to + i);
      },
      [=](Size patch, Size place, Size size) HWY_ATTR {
        float* to = patches.from(patch, place).data;
        for (Size i = 0; i < size; i += lanes) hn::StoreU(hn::Zero(d), d, to + i);
      });
}

void fold(const Window& window, Rows<const float> patches, Size first, Size count, float* images) {
  for_each_run(
      window, first, count,
      [=](Size patch, Size place, Size source, Size size) HWY_ATTR {
        const float* from = patches.from(patch, place).data;
        for (Size i = 0; i < size; i += lanes) add_to(images + source + i, hn::LoadU(d, from + i));
      },
      [](Size, Size, Size) HWY_ATTR {});
}

/// Calls `visit(value, place in the patch, column, place in the outputs)` for each nonzero, each
/// patch that has it, and each vector of the output's channels.
template <class Visit>
HWY_INLINE void for_each_use(const Window& window, const SparseImage& image, const Visit& visit) {
  const Window w = window;
  const auto [places, values, count, columns] = image;
  const auto channels = static_cast<unsigned>(w.channels);
  for (Size column = 0; column < columns; column += line) {
    for (Size i = 0, row = 0, y = w.padding; i < count; ++i) {
      for (; places[i] >= row + w.width * w.channels; row += w.width * w.channels) ++y;
      const auto within = static_cast<unsigned>(places[i] - row);
      const Size x = within / channels + w.padding;
      const Size left = std::max<Size>(0, x - w.out_width + 1);
      const Size right = std::min(w.kernel, x + 1);
      const V value = hn::Set(d, values[i]);
      for (Size ky = std::max<Size>(0, y - w.out_height + 1); ky < std::min(w.kernel, y + 1);
           ++ky) {
        Size term = (ky * w.kernel + left) * w.channels + within % channels;
        Size output = ((y - ky) * w.out_width + x - left) * columns + column;
        for (Size kx = left; kx < right; ++kx, term += w.channels, output -= columns) {
          CANTER_UNROLL
          for (Size j = 0; j < line; j += lanes) visit(value, term, column + j, output + j);
        }
      }
    }
  }
}

void convolve_sparse(const Window& window, const SparseImage& image, Rows<const float> weights,
                     const float* bias, float* outputs) {
  const Size columns = image.columns;
  const Size size = window.out_height * window.out_width * columns;
  for (Size j = 0; j < columns; j += lanes) {
    const V start = hn::Load(d, bias + j);
    for (Size at = j; at < size; at += columns) hn::Store(start, d, outputs + at);
  }
  for_each_use(window, image, [=](V value, Size term, Size column, Size at) HWY_ATTR {
    const V weight = hn::Load(d, weights.from(term, column).data);
    hn::Store(hn::MulAdd(value, weight, hn::Load(d, outputs + at)), d, outputs + at);
  });
  for (Size at = 0; at < size; at += lanes)
    hn::Store(hn::Max(hn::Zero(d), hn::Load(d, outputs + at)), d, outputs + at);
}

void add_sparse_gradients(const Window& window, const SparseImage& image, const float* deltas,
                          Rows<float> gradients) {
  for_each_use(window, image, [=](V value, Size term, Size column, Size at) HWY_ATTR {
    float* sum = gradients.from(term, column).data;
    hn::Store(hn::MulAdd(value, hn::Load(d, deltas + at), hn::Load(d, sum)), d, sum);
  });
}
