// The parts of the page. Each writes nothing if it has nothing to show.

#ifndef SINGA_REPORT_SECTIONS_H_
#define SINGA_REPORT_SECTIONS_H_

#include <string_view>

#include "report/markup.h"
#include "report/page.h"

namespace singa {

void WriteCurves(const RunFacts& run, const History& history, Markup& page);
void WriteConfusion(const RunFacts& run, Markup& page);
void WriteTimes(const RunFacts& run, Markup& page);
void WriteNet(const RunFacts& run, Markup& page);

std::string_view StyleSheet();

}  // namespace singa

#endif  // SINGA_REPORT_SECTIONS_H_
