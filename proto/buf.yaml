version: v2
breaking:
  # Other languages generate their stubs from these files, so names matter as well as numbers.
  use:
    - FILE
  ignore:
    # Only threadline calls it, and both ends must run the same release.
    - threadline/v1/fleet.proto
