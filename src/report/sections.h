// The parts of the page. Each writes nothing if it has nothing to show.

#ifndef SINGA_REPORT_SECTIONS_H_
#define SINGA_REPORT_SECTIONS_H_

#include <string_view>

#include "report/markup.h"
#include "report/page.h"

namespace singa {

void WriteCurves(const RunDescription& run, const History& history,
                 Markup& page);
void WriteConfusion(const RunDescription& run, Markup& page);
void WriteTimes(const RunDescription& run, Markup& page);
void WriteNet(const RunDescription& run, Markup& page);

std::string_view StyleSheet();

}  // namespace singa

#endif  // SINGA_REPORT_SECTIONS_H_
