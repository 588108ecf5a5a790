// A game at 60 frames a second, on SDL, whose fish learn to feed and to flee while it runs. They
// come and go, and each thinks at its own times. The learning is in the background, so no frame
// waits.

#include "pond.hpp"

#include <SDL3/SDL.h>

#include "command_line.hpp"

constexpr int side = 640;

void draw_arrow(SDL_Renderer* screen, Pond::Point at, Pond::Point heading, float size,
                SDL_FColor color) {
  std::array<SDL_Vertex, 3> corners{};
  for (int i = 0; const float turn : {0.0F, 2.6F, -2.6F}) {
    const Pond::Point corner = float{side} * at + std::polar(size, std::arg(heading) + turn);
    corners[i++] = {.position = {corner.real(), corner.imag()}, .color = color, .tex_coord = {}};
  }
  SDL_RenderGeometry(screen, nullptr, corners.data(), 3, nullptr, 0);
}

void draw(SDL_Renderer* screen, const Pond& pond, Pond::Point pikes_heading,
          const std::string& caption) {
  SDL_SetRenderDrawColor(screen, 16, 48, 72, 255);
  SDL_RenderClear(screen);
  SDL_SetRenderDrawColor(screen, 120, 220, 120, 255);
  for (const Pond::Point at : pond.food) {
    const SDL_FRect crumb{side * at.real() - 2, side * at.imag() - 2, 5, 5};
    SDL_RenderFillRect(screen, &crumb);
  }
  for (const Pond::Fish& fish : pond.fish)
    draw_arrow(screen, fish.at, fish.velocity, 8, {1, 0.7F, 0.2F, 1});
  draw_arrow(screen, pond.pike, pikes_heading, 22, {0.9F, 0.25F, 0.3F, 1});
  SDL_SetRenderDrawColor(screen, 255, 255, 255, 255);
  SDL_RenderDebugText(screen, 10, 10, caption.c_str());
}

bool is_closed() {
  for (SDL_Event event; SDL_PollEvent(&event);) {
    if (event.type == SDL_EVENT_QUIT) return true;  // also for Ctrl-C
  }
  return false;
}

int main(int argc, char** argv) try {
  canter::PPOOptions options{.learning_rate = 1e-3, .gamma = 0.9F};
  int seconds = 3600;
  std::string picture;
  std::filesystem::path saved = "pond.safetensors";
  CommandLine app("Fish that learn while the game runs.");
  app.add_option("--seconds", seconds, "How long to run for, unless the window is closed");
  app.add_option("--picture", picture, "A PNG file for the last frame");
  app.add_option("--out", saved, "Where to leave the run");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  canter::PPO ppo(Pond::spec(), options);
  app.resume(ppo, nullptr);
  canter::Crowd crowd(ppo, {.mode = canter::CrowdMode::background});

  SDL_Window* window = nullptr;
  SDL_Renderer* screen = nullptr;
  if (!SDL_Init(SDL_INIT_VIDEO) ||
      !SDL_CreateWindowAndRenderer("Pond", side, side, 0, &window, &screen))
    canter::fail("SDL cannot open a window: {}", SDL_GetError());

  Pond pond;
  std::string caption;
  const Uint64 began = SDL_GetTicksNS();
  for (int frame = 1; frame <= 60 * seconds && !is_closed(); ++frame) {
    const Pond::Point pike = pond.pike;
    pond.advance(crowd);
    if (frame % 300 == 0) {
      const canter::NamedNumbers report = crowd.report();
      caption = fmt::format("{} s: return {:.1f}, {} updates, {:.1f} frames a second", frame / 60,
                            report.find("return").value_or(0), report["updates"],
                            1e9 * frame / static_cast<double>(SDL_GetTicksNS() - began));
      fmt::print("{}\n", caption);
    }
    draw(screen, pond, pond.pike - pike, caption);
    if (frame == 60 * seconds && !picture.empty() &&
        !SDL_SavePNG(SDL_RenderReadPixels(screen, nullptr), picture.c_str()))
      canter::fail("SDL cannot save the picture: {}", SDL_GetError());
    SDL_RenderPresent(screen);
    const Uint64 due = began + SDL_NS_PER_SECOND * frame / 60;
    SDL_DelayNS(due - std::min(due, SDL_GetTicksNS()));
  }
  crowd.checkpoint(saved);
  crowd.wait();
  SDL_Quit();
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
