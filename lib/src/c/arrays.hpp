#pragma once

#include "canter/canter.h"
#include "canter/env/actions.hpp"

// Between a caller's flat arrays and Canter's observations and actions.
namespace canter::c {

/// Calls `visit` with a zero of the type.
template <class Visit>
void visit_type(canter_type type, const Visit& visit) {
  switch (type) {
    case CANTER_FLOAT32: return visit(float{});
    case CANTER_FLOAT64: return visit(double{});
    case CANTER_INT32: return visit(std::int32_t{});
    case CANTER_UINT8: return visit(std::uint8_t{});
    default: fail("{} is no canter_type, such as CANTER_FLOAT32", type);
  }
}

inline void write_observation(canter_type type, const void* numbers, std::size_t count,
                              ObservationWriter out) {
  const Space& space = out.table().space;
  if (std::cmp_not_equal(count, space.size()))
    fail("{} has {} numbers, but {} were given", space.describe(), space.size(), count);
  visit_type(type, [&]<class T>(T /*zero*/) {
    std::span left(static_cast<const T*>(numbers), count);
    for (int field = 0; const auto& [path, array] : out.table().fields) {
      out.array(field++).set(left.first(array.size()));
      left = left.subspan(array.size());
    }
  });
}

/// Throws unless every action of the layout fits an array of this type and length.
inline void check_holds(canter_type type, std::size_t count, const ActionLayout& layout) {
  if (std::cmp_not_equal(count, layout.size()))
    fail("an action has {} numbers, but there is room for {}", layout.size(), count);
  visit_type(type, [&]<class T>(T /*zero*/) {
    using Limits = std::numeric_limits<T>;
    for (const ActionLayout::Part& part : layout.parts()) {
      if (Limits::is_integer && (!(part.is_choice() || part.is_whole) ||
                                 part.low < Limits::lowest() || part.high > Limits::max()))
        fail("{} cannot hold an action in {}", name_of(dtype_of<T>()), layout.space().describe());
    }
  });
}

inline void read_action(Action action, canter_type type, void* numbers) {
  visit_type(type, [&]<class T>(T /*zero*/) {
    for (Index i = 0; i < action.size(); ++i)
      static_cast<T*>(numbers)[i] = static_cast<T>(action[i]);
  });
}

}  // namespace canter::c
