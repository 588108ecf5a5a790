#pragma once

// RGB pictures to a file and to the terminal.

#include <canter/core/tensor.hpp>
#include <gif_lib.h>

#include <filesystem>

/// Every other one of [frames, height, width, 3], in a palette of six levels for each colour.
inline void write_gif(const std::filesystem::path& path, const canter::Tensor& frames) {
  const auto height = static_cast<int>(frames.shape()[1]);
  const auto width = static_cast<int>(frames.shape()[2]);
  std::array<GifColorType, 256> colours{};
  for (int i = 0; i < 216; ++i) {
    colours[i] = {.Red = GifByteType(i / 36 * 51),
                  .Green = GifByteType(i / 6 % 6 * 51),
                  .Blue = GifByteType(i % 6 * 51)};
  }
  const ColorMapObject palette{
      .ColorCount = 256, .BitsPerPixel = 8, .SortFlag = false, .Colors = colours.data()};
  constexpr std::array<GifByteType, 4> delay{0, 3, 0, 0};  // in hundredths of a second

  int error = 0;
  GifFileType* gif = EGifOpenFileName(path.c_str(), false, &error);
  if (gif == nullptr) canter::fail<canter::FileError>("cannot write '{}'", path.string());
  EGifSetGifVersion(gif, true);
  bool ok = EGifPutScreenDesc(gif, width, height, 8, 0, &palette) == GIF_OK;
  std::vector<GifPixelType> pixels(frames.width() / 3);
  for (canter::Index frame = 0; ok && frame < frames.rows(); frame += 2) {
    for (auto rgb = frames.row<std::uint8_t>(frame).begin(); GifPixelType& pixel : pixels) {
      pixel = (rgb[0] + 25) / 51 * 36 + (rgb[1] + 25) / 51 * 6 + (rgb[2] + 25) / 51;
      rgb += 3;
    }
    ok = EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE, 4, delay.data()) == GIF_OK &&
         EGifPutImageDesc(gif, 0, 0, width, height, false, nullptr) == GIF_OK &&
         EGifPutLine(gif, pixels.data(), width * height) == GIF_OK;
  }
  if (EGifCloseFile(gif, &error) == GIF_OK && ok) return;
  std::filesystem::remove(path);
  canter::fail<canter::FileError>("cannot write '{}'", path.string());
}

/// At a quarter of its size, with two pixels to a character.
inline void draw_in_terminal(const canter::Tensor& picture) {
  std::string text = "\x1b[H";
  for (canter::Index y = 0; y + 4 < picture.rows(); y += 8) {
    for (canter::Index x = 0; x < picture.width(); x += 12) {
      const auto rgb = [&](canter::Index row) {
        return picture.row<std::uint8_t>(row).subspan(x, 3);
      };
      text +=
          fmt::format("\x1b[38;2;{};48;2;{}m▀", fmt::join(rgb(y), ";"), fmt::join(rgb(y + 4), ";"));
    }
    text += "\x1b[0m\n";
  }
  fmt::print("{}\x1b[J", text);
}
