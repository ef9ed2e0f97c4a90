// The options of srun, sbatch and salloc.
#include "core/base/self.hpp"
#include "core/session/session.hpp"
#include "core/session/typed_path.hpp"
#include "spank/contexts.hpp"

namespace gpu_profile {
namespace {

// Never destroyed: srun calls the plugin from an exit handler.
GivenOptions& options() {
  static auto& given = *new GivenOptions(decode_fields(environment_variable(options_variable).value_or("")));
  return given;
}

int on_option(int index, const char* argument, int remote) noexcept {
  // Nodes follow the session that srun sends them, so no option is parsed as root.
  if (remote != 0) return 0;
  try {
    const Option& option = all_options()[static_cast<size_t>(index)];
    // Slurm passes a bare option as null, "" or "(null)", depending on how it was given.
    std::string_view value = argument == nullptr ? "" : argument;
    if (option.name == extras_option && value == "(null)") value = "";
    give_option(options(), option, value, std::string("--") + option.slurm_name);
    check_home_in_pattern(field(options(), "output"));
    settled_user_code(field(options(), "user-code"), "/");
    return 0;
  } catch (const std::exception& error) {
    tell_user(error.what());
    return -1;
  }
}

}  // namespace

void register_options(const Spank& spank) {
  int index = 0;
  for (const Option& option : all_options()) {
    // The values of spank_option::has_arg.
    constexpr int required_value = 1;
    constexpr int optional_value = 2;
    // Slurm copies the strings.
    spank_option described{const_cast<char*>(option.slurm_name),
                           const_cast<char*>(option.value_name),
                           const_cast<char*>(option.help),
                           option.name == extras_option ? optional_value : required_value,
                           index++,
                           on_option};
    spank_option_register(spank.handle(), &described);
  }
  // gpu-profile doctor asks srun for these, because only Slurm knows which plugstack.conf it reads, and how
  // it splits the line.
  if (spank_context() == S_CTX_LOCAL && environment_variable(doctor_variable)) {
    const Site site = spank.site();
    for (const std::string& complaint : site.complaints) tell_user(complaint);
    if (site.watches_always) tell_user(always_note);
    if (!site.spool.empty()) tell_user(spool_note + site.spool);
  }
}

const GivenOptions& given_options() {
  return options();
}

}  // namespace gpu_profile
