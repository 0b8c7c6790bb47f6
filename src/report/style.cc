#include "report/sections.h"

namespace singa {

std::string_view StyleSheet() {
  return R"(
:root { color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --ink: #1b2028; --soft: #5b6472; --rule: #dfe3e9;
  --blue: #1f6fd0; --orange: #d9700a; --green: #12855a; --red: #c8322b;
  --violet: #8455d6; --cyan: #1596b0; --pink: #cc4d98; --olive: #8a8412; }
@media (prefers-color-scheme: dark) { :root {
  --page: #111418; --card: #1b1f26; --ink: #e6e9ee; --soft: #9ba5b4; --rule: #333a45;
  --blue: #62a5f7; --orange: #f5a04a; --green: #4cc795; --red: #f47a72;
  --violet: #b192f2; --cyan: #4fcbe3; --pink: #ee86c2; --olive: #c9c351; } }

* { box-sizing: border-box; }
body { max-width: 1160px; margin: 0 auto; padding: 20px 12px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
h1 { margin: 0; font-size: 26px; }
h2 { margin: 0 0 8px; font-size: 18px; }
h1, p, dt, figcaption { overflow-wrap: anywhere; }
p { margin: 8px 0; }
section, #summary > div { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
section { margin: 14px 0; padding: 14px; }
figure > svg, .drawing > svg { display: block; width: 100%; }
.note, small { color: var(--soft); font-size: 13px; font-weight: 400; }
.beside { display: flex; flex-wrap: wrap; gap: 16px 40px; align-items: flex-start; }
.scrolls { max-width: 100%; overflow-x: auto; }
.wide { flex: 2 1 460px; }

.Finished { color: var(--green); } .Training { color: var(--blue); }
.Stopped { color: var(--orange); } .Diverged, .Failed { color: var(--red); }
#summary { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 8px; margin: 14px 0; }
#summary > div { padding: 8px 12px; }
dt { color: var(--soft); font-size: 13px; }
dd { margin: 0; font-size: 21px; font-weight: 600; }

.group0, .forward, .use, .learns { --hue: var(--blue); } .group3, .update { --hue: var(--violet); }
.group2 { --hue: var(--cyan); } .group1 { --hue: var(--pink); }
.group4 { --hue: var(--olive); } .group5, .plain { --hue: var(--soft); }
.validation, .input { --hue: var(--green); } .test, .loss, .backward { --hue: var(--orange); }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 0 0 10px; padding: 0; list-style: none; font-size: 13px; }
.legend li::before, .layers th[class]::before { content: ""; display: inline-block; width: 9px; height: 9px;
  margin-right: 5px; border-radius: 2px; background: var(--hue); }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(300px, 100%), 1fr)); gap: 14px 22px; }
figure { max-width: 540px; margin: 0; }
figcaption, caption { font-weight: 600; text-align: left; }
figure line { stroke: var(--rule); }
figure text { fill: var(--soft); font-size: 11px; }
.value { text-anchor: end; dominant-baseline: central; } .step { text-anchor: middle; }
polyline { fill: none; stroke: var(--hue); stroke-width: 1.4; stroke-linejoin: round; }
polygon { fill: var(--hue); opacity: .2; } circle { fill: var(--hue); }

table { border-collapse: collapse; font-size: 13px; white-space: nowrap; }
caption { padding-bottom: 4px; font-size: 15px; }
th { color: var(--soft); font-weight: 400; }
.name bdi { display: block; max-width: min(14em, 24vw); overflow: hidden; text-overflow: ellipsis; }
.list { flex: 1 1 280px; max-width: 520px; }
.layers { width: 100%; max-width: none; }
.list td, .list th { padding: 3px 0 3px 10px; border-bottom: 1px solid var(--rule); text-align: right; }
.list tr > :first-child { padding-left: 0; }
.list tr > :first-child, .list .name, .list .bar, #mistakes th:nth-child(2) { text-align: left; }
.bar { width: 30%; }
.bar i { display: inline-block; height: 10px; background: var(--hue); }
summary { margin: 8px 0; color: var(--blue); cursor: pointer; font-size: 13px; }

#matrix td { min-width: 38px; padding: 6px 4px; border: 1px solid var(--card); text-align: center; }
#matrix th { color: var(--ink); vertical-align: bottom; padding: 6px 4px; }
#matrix .name { position: sticky; left: 0; background: var(--card); padding-right: 8px; text-align: right; }
.upright bdi { display: inline-block; max-height: min(14em, 24vw); overflow: hidden; text-overflow: ellipsis;
  writing-mode: vertical-rl; text-orientation: sideways; transform: rotate(180deg); }
.right { background: rgb(50 135 235 / calc(var(--shade) * .6)); font-weight: 600; }
.wrong { background: rgb(240 110 20 / calc(var(--shade) * .75)); }
.none { color: var(--rule); }
#matrix .share { color: var(--soft); font-size: 11px; }

.drawing { columns: 320px; column-gap: 28px; }
.drawing > svg { max-width: 400px; break-inside: avoid; font-size: 12px; }
.drawing rect { fill: var(--hue); fill-opacity: .12; stroke: var(--hue); stroke-opacity: .6; }
.drawing text { fill: var(--soft); unicode-bidi: isolate; }
.drawing .name { fill: var(--ink); font-weight: 600; } .end { text-anchor: end; }
.link { fill: none; stroke: var(--soft); stroke-width: 1.3; } .labels { stroke-dasharray: 4 3; stroke-width: 1; }
.head { fill: var(--soft); }

@media (max-width: 480px) {
  h1 { font-size: 21px; }
  .layers, #matrix { font-size: 11px; }
  .layers td, .layers th { padding-left: 6px; }
  .layers tr > :last-child, #matrix tr:last-child { display: none; }
  #matrix td { min-width: 22px; padding: 4px 1px; } #matrix th { padding: 4px 1px; } }
)";
}

}  // namespace singa
