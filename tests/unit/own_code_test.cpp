// Which frame of a stack is the user's, and what a stack says that the host is doing.
#include "core/analysis/host/lines/activity.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

constexpr const char* packages_folder = "/opt/env/lib/python3.12/site-packages/";

// A file that begins with @ is of an installed package.
Stack stack_of_files(const std::vector<std::string>& files, const std::string& function = "run") {
  Stack stack;
  for (const std::string& file : files)
    stack.push_back({function, file[0] == '@' ? packages_folder + file.substr(1) : file, 1});
  return stack;
}

int own_place(const std::vector<std::string>& files, const UserCode& user_code = {}) {
  const auto place = own_frame(stack_of_files(files), user_code);
  return place ? static_cast<int>(*place) : -1;
}

std::string_view reason_in(const std::string& file, const std::string& function) {
  return reason_of(kind_of(stack_of_files({"/home/a/train.py", file}, function)).activity);
}

}  // namespace

TEST(the_users_frame_is_the_innermost_outside_the_libraries) {
  EXPECT_EQ(
      own_place({"train.py", "@torch/nn/modules/module.py", "/home/a/model.py", "@torch/nn/functional.py"}),
      2);
  EXPECT_EQ(
      own_place({"train.py", "/usr/lib/python3/dist-packages/yaml/loader.py", "/usr/lib64/python3.9/re.py"}),
      0);
  EXPECT_EQ(
      own_place({"train.py", "<frozen importlib._bootstrap>", "<string>", "/tmp/torchinductor_a/cx/c7.py"}),
      0);
  EXPECT_EQ(own_place({"<string>", "@torch/serialization.py"}), 0);
  EXPECT_EQ(own_place({"/home/a/bin/train", "/usr/lib/python3.11/json/encoder.py"}), 0);
  EXPECT_EQ(own_place({"/usr/lib/python3.11/threading.py", "/usr/lib/python3.11/queue.py"}), -1);
}

TEST(a_program_that_is_an_installed_package_is_the_users_code) {
  EXPECT_EQ(own_place({"/opt/env/bin/vllm", "@click/core.py", "@vllm/cli.py", "@torch/_ops.py",
                       "@vllm/moe.py", "@flashinfer/core.py"}),
            4);
  EXPECT_EQ(own_place({"<frozen runpy>", "@torch/utils/_contextlib.py", "@vllm/runner.py", "@torch/_ops.py"}),
            2);
  // As in a process that multiprocessing has spawned.
  EXPECT_EQ(own_place({"<string>", "/usr/lib/python3.11/multiprocessing/spawn.py", "@vllm/core.py",
                       "@torch/_ops.py"}),
            2);
}

TEST(the_user_may_say_which_files_are_their_own) {
  const std::vector<std::string> files{"/home/a/train.py", "@megatron/core/loop.py",
                                       "/home/a/vendored/ops.py"};
  EXPECT_EQ(own_place(files), 2);
  EXPECT_EQ(own_place(files, {"megatron"}), 1);
  EXPECT_EQ(own_place({"/opt/train.py", "@megatron/core/loop.py"}, {"/opt"}), 0);
  EXPECT_EQ(own_place(files, {"./train.py"}), 0);
  EXPECT_EQ(own_place(files, {"/home/a/t*.py", "*/core/"}), 1);
}

TEST(a_stack_shows_the_usual_causes_and_not_their_lookalikes) {
  EXPECT_EQ(reason_in("@torch/serialization.py", "save"), "checkpoint");
  EXPECT_EQ(reason_in("/home/a/io.py", "write_ckpt"), "checkpoint");
  EXPECT_EQ(reason_in("@torch/utils/checkpoint.py", "checkpoint"), "code");
  EXPECT_EQ(reason_in("@torch/serialization.py", "load"), "code");
  EXPECT_EQ(reason_in("/home/a/io.py", "train_and_save_checkpoints"), "code");
  EXPECT_EQ(reason_in("/home/a/io.py", "load_saved_checkpoint"), "code");
  EXPECT_EQ(reason_in("@torch/_dynamo/convert_frame.py", "_compile"), "compilation");
  EXPECT_EQ(reason_in("@torch/_dynamo/eval_frame.py", "compile_wrapper"), "code");
  EXPECT_EQ(reason_in("@torch/_inductor/runtime/triton_heuristics.py", "run"), "code");
  EXPECT_EQ(reason_in("@jax/_src/compiler.py", "backend_compile"), "compilation");
  EXPECT_EQ(reason_in("@torch/cuda/memory.py", "empty_cache"), "allocator");
  EXPECT_EQ(reason_in("/usr/lib/python3.11/subprocess.py", "run"), "subprocess");
  EXPECT_EQ(reason_in("/home/a/subprocess.py", "run"), "code");
}
