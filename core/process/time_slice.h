#pragma once

namespace taskloop {

// Lets the calling thread take a busy core soon after it wakes, in exchange for shorter turns. Its
// share stays the same, and its children are as usual. Linux before 6.12 ignores it.
void AskForShortTimeSlices();

}  // namespace taskloop
