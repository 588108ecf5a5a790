#include "support.hpp"

namespace canter::test {

TEST_CASE("spaces survive JSON") {
  const Space space =
      Space::dict({{"b", Space::tuple({Space::discrete(3, -1), Space::multi_binary(Shape{2, 2})})},
                   {"a", Space::box({-unbounded, 0.1F}, {1, unbounded})},
                   {"c", Space::multi_discrete({5, 3}, {1, 2})},
                   {"d", Space::box(0, 255, {2, 2, 3}, DType::uint8)}});
  CHECK(Space::from_json(Json::parse(space.to_json().dump())) == space);
  CHECK(space.describe() ==
        "Dict(a: Box([2], float32), b: Tuple(Discrete(3, start=-1), MultiBinary([2, 2])), "
        "c: MultiDiscrete([5, 3], start=[1, 2]), d: Box([2, 2, 3], uint8))");
  CHECK(space.fields()[2].first == "b.1");
}

TEST_CASE("a space that makes no sense is refused") {
  CHECK_THROWS_WITH(Space::discrete(0), has("from 1 to"));
  CHECK_THROWS_WITH(Space::discrete(2, INT_MAX), has("32 bits"));
  CHECK_THROWS_WITH(Space::box(1, 0, {2}), has("bounds [1, 0]"));
  CHECK_THROWS_WITH(Space::box(NAN, 0, {2}), has("bounds"));
  CHECK_THROWS_WITH(Space::box(0, 1, {1 << 20, 1 << 20}), has("elements"));
  CHECK_THROWS_WITH(Space::box({0, 0}, {1, 1, 1}), has("2 lower bounds and 3 upper"));
  CHECK_THROWS_WITH(Space::dict({{"a", Space::discrete(2)}, {"a", Space::discrete(2)}}),
                    has("twice"));
  for (const double count : {2.5, 3e38, 4294967298.0}) {
    Json edited = Space::discrete(2).to_json();
    edited["counts"][0] = count;
    CHECK_THROWS_AS(Space::from_json(edited), InvalidArgument);
  }
  EnvSpec spec = TicTacToe().spec();
  spec.teams = {0, INT_MAX};
  CHECK_THROWS_WITH(spec.check(), has("use every number from 0 up"));
  Space deep = Space::discrete(2);
  for (int i = 0; i < Space::max_depth; ++i) deep = Space::tuple({deep});
  CHECK_THROWS_WITH(Space::tuple({deep}), has("nest"));
  CHECK_THROWS_WITH(Counter(3, true, Space::box(0, 9, {1}, DType::uint8)), has("is not supported"));
}

}  // namespace canter::test
