#ifndef CUBEPLAN_CLIENT_FORMATS_REPORT_ASSETS_H_
#define CUBEPLAN_CLIENT_FORMATS_REPORT_ASSETS_H_

// The files of this folder that assets.cmake compiles in.

namespace cubeplan::formats {

extern const char kReportPage[];    // page.html, a Mustache template.
extern const char kReportRow[];     // row.html, likewise.
extern const char kReportStyle[];   // style.css
extern const char kReportScript[];  // script.js

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_REPORT_ASSETS_H_
