#include "calibration/other_forms.h"

#include <array>

#include "readers/flaw.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

struct OtherForm {
  const char* pattern;
  std::string_view problem;
  bool needs_copying;  // its numbers, into a file that is read
};

constexpr std::array kOtherForms{
    OtherForm{R"(!!python/\S{0,20}numpy)",
              "holds NumPy objects, as yaml.dump writes them. Dump each array's .tolist() instead, "
              "or save the arrays with numpy.savez.",
              false},
    // OpenCV's Base64 starts with the type, padded with spaces.
    OtherForm{"ICAgICAgICAg",
              "has its numbers in Base64, which is not read. Write it with cv2.FileStorage again, "
              "without the flag FILE_STORAGE_BASE64.",
              false},
    OtherForm{R"((?m)^\d++ ++[A-Z][A-Z_]++ ++\d++ ++\d++ ++\d)",
              "is a camera list of COLMAP, which is not read. Take 0.5 from its cx and cy.", true},
    OtherForm{R"("fl_x"\s*+:)",
              "is a transforms file of nerfstudio or Instant NGP, which is not read. Take 0.5 from "
              "its cx and cy.",
              true},
    OtherForm{R"((?m)^Camera\d?\.fx\s*+:)", "is a settings file of ORB-SLAM, which is not read.",
              true},
    OtherForm{R"((?m)^distortions\s*+=\s*+\[)", "is a TOML file of Anipose, which is not read.",
              true},
    OtherForm{"MappingCoefficients",
              "has MATLAB's fisheye model, by Scaramuzza, which is not supported. Calibrate with "
              "cv2.fisheye, or use the `map` property.",
              false},
};

constexpr std::string_view kHowToCopy =
    R"( Copy its numbers into JSON such as {"K": [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], )"
    R"("D": [k1, k2, p1, p2, k3], "image_size": [width, height]}. For a fisheye, give )"
    R"("D": [k1, k2, k3, k4] and "distortion_model": "equidistant".)";

}  // namespace

std::string_view remedy_for_binary(std::string_view bytes) {
  return bytes.starts_with("MATLAB")
             ? "In MATLAB, write jsonencode(toStruct(cameraParams)) to a file, and give that."
             : "Give a calibration in YAML, JSON or XML, or save its arrays with "
               "numpy.savez(path, camera_matrix=..., dist_coeffs=...).";
}

void refuse_other_forms(std::string_view text) {
  for (const OtherForm& form : kOtherForms) {
    if (!Regex(form.pattern).find(text).empty()) {
      throw Flaw("{}{}", form.problem, form.needs_copying ? kHowToCopy : "");
    }
  }
}

}  // namespace cudavision::calibration
