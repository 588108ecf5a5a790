"""Playing a policy: evaluations, matches, trajectories and videos."""
