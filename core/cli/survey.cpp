// gpu-profile survey
#include "core/survey/survey.hpp"

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"

namespace gpu_profile {

void survey_command(const SurveyArguments& arguments) {
  const SiteSurvey survey = survey_of(search_profiles(arguments.paths));
  for (const auto& [path, reason] : survey.skipped) tell_user("skipping " + path + ": " + reason);
  if (arguments.json) print(survey_json(survey, wall_now()));
  if (survey.profiles.empty())
    throw std::runtime_error("found no profile or digest that can be read in " + join(arguments.paths, ", "));
  if (!arguments.json) print(survey_text(survey, wall_now()));
}

}  // namespace gpu_profile
