// What a profile keeps of its run: the command line without secrets, labels and versions.
#include "core/report/run.hpp"

#include <filesystem>

#include "core/base/secrets.hpp"
#include "core/collector/sources/versions/mapped_versions.hpp"
#include "core/model/summary.hpp"
#include "core/options/labels.hpp"
#include "core/options/site.hpp"
#include "core/vendor/version_numbers.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

// Its words have bars between them, so that they may hold blanks.
std::string recorded_command(const std::string& words) {
  return join(command_without_secrets(split(words, '|'), 1000), "|");
}

// Each @@ stands for a secret.
void expect_hidden(const std::string& pattern, const std::string& secret) {
  const auto with = [&](std::string_view value) {
    std::string text = pattern;
    for (size_t at = 0; (at = text.find("@@", at)) != std::string::npos; at += value.size())
      text.replace(at, 2, value);
    return text;
  };
  EXPECT_EQ(recorded_command(with(secret)), with(redacted));
}

// Made up, and put together here so that no scanner of repositories takes it for a real key.
std::string made_up_key(const char* prefix) {
  return prefix + std::string("A1B2C3D4E5F6G7H8");
}

std::string maps_with(const std::vector<std::string>& paths) {
  std::string maps = "7f00-7f01 rw-p 00000000 00:00 0\n7f01-7f02 rw-p 00000000 00:00 0    [heap]\n";
  for (const std::string& path : paths) maps += "7f02-7f03 r-xp 00000000 08:01 42    " + path + "\n";
  return maps;
}

std::string folder_of_packages(const std::vector<std::string>& installed) {
  std::string site = unit::scratch_folder() + "/torch/my env/site-packages/";
  for (const std::string& name : installed) std::filesystem::create_directories(site + name + ".dist-info");
  return site;
}

RankSummary rank_with_versions(int rank, const Fields& versions, const std::string& command) {
  RankSummary summary;
  summary.identity = {"", Rank{rank}};
  summary.process.versions = versions;
  summary.process.command = split(command, ' ');
  return summary;
}

}  // namespace

TEST(a_value_whose_name_means_a_secret_is_left_out) {
  for (const char* pattern : {"--token|@@|--lr|1",
                              "--api-key=@@",
                              "--hf_token|@@",
                              "-password|@@",
                              "password=@@",
                              "+wandb.api_key=@@",
                              "env|HF_TOKEN=@@|python",
                              "-e|KEY=@@",
                              "--env=MY_KEY=@@",
                              "PGPASSWORD=@@",
                              "--clientSecret|@@",
                              "--aws-secret-access-key|@@",
                              "--hftoken|@@",
                              "--wandb-key|@@",
                              "--token2=@@",
                              "WANDB.API_KEY|@@",
                              "--db-pass|@@",
                              "--header|Authorization: Bearer @@",
                              "-H|X-Api-Key: @@",
                              "--model_args|path=gpt2,token=@@,n=1"})
    expect_hidden(pattern, "hunter2");
  for (const char* secret : {"two words", "a,b=c&d", "it's", "-dash", "123456"}) {
    for (const char* pattern : {"--token|@@", "--password=@@", "--env=PASSWORD=@@"})
      expect_hidden(pattern, secret);
  }
}

TEST(secrets_are_left_out_of_urls_scripts_and_json) {
  for (const char* pattern :
       {"https://@@@host/x", "--db=postgres://@@@host:5432/db", "https://host/x?a=1&token=@@&b=2",
        "https://host/x?X-Amz-Signature=@@", "https://host/x?sv=1&sig=@@", "https://hooks.slack.com/@@",
        "bash|-c|HF_TOKEN=@@ python x.py --api-key @@ --lr 1",
        "sh|-lc|export PASSWORD='@@'; run --token \"@@\"", "python|-c|login(token='@@', add=True)",
        "python|-c|os.environ[\"HF_TOKEN\"] = \"@@\"", "python|-c|run(['x', '--token', '@@'])",
        "python|-c|login(token=@@)", R"({"lr":1,"api_key":"@@","n":2})",
        R"(--config={"wandb": {"apiKey": "@@"}})", R"(sh|-c|x "{\"password\": \"@@\"}")",
        R"({"secrets": [@@]})", "sh|-c|curl -H 'Authorization: Basic @@' host"})
    expect_hidden(pattern, "ada:hunter2");
  for (const char* pattern : {"-u|ada:@@", "--user=ada:@@", "sh|-c|curl -u ada:@@ host"})
    expect_hidden(pattern, "hunter2");
  for (const char* pattern : {"sh|-c|curl -H 'Cookie: @@' host", "python|-c|f(api_key=r'@@')"})
    expect_hidden(pattern, "a=1; b=2");
  expect_hidden("s3://@@@bucket/x", "id:se/cret");
  expect_hidden(R"({"password": "@@", "n": 1})", R"(a \" b)");
}

TEST(a_value_that_looks_like_a_key_is_left_out) {
  for (const char* prefix : {"hf_", "sk-", "sk-proj-", "ghp_", "AKIA", "eyJ"}) {
    for (const char* pattern : {"@@", "-x|@@", "--any=@@", "python|-c|login('@@')"})
      expect_hidden(pattern, made_up_key(prefix));
  }
  for (const char* pattern : {"--unheard-of-key|@@", "--api-key|@@|@@|--n|1", "sh|-c|wandb login @@ && run"})
    expect_hidden(pattern, made_up_key(""));
}

TEST(ordinary_arguments_keep_their_values) {
  for (const char* words : {"--max-tokens|128",
                            "--tokenizer|gpt2",
                            "--max_new_tokens=100",
                            "--eos-token-id|2",
                            "--key-dim|64",
                            "--num-key-value-heads|8",
                            "--dataset-key|text",
                            "--pad_token|<pad>",
                            "--eos-token=</s>",
                            "--max-token|4096",
                            "--json-keys|text|title",
                            "--metric-key|eval_top5_accuracy",
                            "--use_auth_token|True",
                            "--token|--lr|1",
                            "--token-file|/run/a1b2c3d4e5f6g7h8",
                            "--no-auth|serve.py",
                            "--forward-pass|fused",
                            "--author|ada",
                            "python|-u|a.py",
                            "--user|1000:1000",
                            "zoo.py|hf_trainer",
                            "--model|sk-learn",
                            "--revision|0123456789abcdef0123456789abcdef01234567",
                            "hf://datasets/a/b@main",
                            "tcp://n1:29400/x@y",
                            "https://host/x?page=2",
                            "--prompt|the token is next",
                            "data.tokenizer.path=/a/b",
                            "TOKENIZERS_PARALLELISM=false",
                            R"({"max_tokens": 5, "stop_token": "x"})",
                            "a||b"})
    EXPECT_EQ(recorded_command(words), words);
}

TEST(a_long_command_is_cut_after_its_secrets_are_gone) {
  EXPECT_EQ(join(command_without_secrets({"run", "https://ada:hunter2@host/path", "more"}, 23), "|"),
            "run|https://REDACTED...");
  EXPECT_EQ(join(command_without_secrets({"run", "a", "b"}, 4), "|"), "run|...");
}

TEST(a_command_is_quoted_for_a_shell) {
  EXPECT_EQ(command_text({"python", "a.py", "--lr=1e-3", "", "two words", "it's", "'", "$HOME", "*"}),
            R"(python a.py --lr=1e-3 '' 'two words' 'it'\''s' ''\''' '$HOME' '*')");
  EXPECT_EQ(command_text({}), "");
}

TEST(labels_are_read_as_people_type_them) {
  const Fields expected{
      {"gpus", "0,1,2"}, {"note", "fast, I hope"},  {"shape", "{a=1,b=2}"}, {"said", "a,b=c"},
      {"empty", ""},     {"batch size", "x=\"1\""}, {"größe", "it's"},      {"hf_token", "REDACTED"}};
  const char* typed =
      "gpus=0,1,2, note = fast, I hope,shape={a=1,b=2},said='a,b=c',empty=,batch size=x=\"1\",größe=it's,"
      "hf_token=hunter2,";
  EXPECT_EQ(parse_labels(typed), expected);
  EXPECT_EQ(parse_labels(merged_labels("", typed)), expected);
  for (const char* bad : {"", ",", "baseline", "=1", "baseline,a=1", "a='1',baseline"})
    EXPECT(!parse_labels(bad));
}

TEST(labels_add_up_and_the_later_value_counts) {
  GivenOptions given;
  for (const char* value : {"a=1,b=2", "b=3,password=hunter2"})
    give_option(given, *find_option("label"), value, "--label");
  EXPECT_EQ(given["label"], R"(a="1",b="3",password="REDACTED")");
  std::vector<std::string> notes;
  EXPECT_EQ(parse_settings(apply_site(parse_site({"default.label=a=0,site=x"}), given, notes)).labels,
            Fields{{"a", "1"}, {"b", "3"}, {"password", "REDACTED"}, {"site", "x"}});
  EXPECT_HAS(unit::error_of([&] { give_option(given, *find_option("label"), "x,token=hunter2", "--label"); }),
             "--label=x,token=REDACTED is not valid: it accepts KEY=VALUE");
}

TEST(versions_come_from_the_names_of_mapped_files_and_the_records_beside_them) {
  const std::string site =
      folder_of_packages({"torch-2.11.0+cu130", "torchvision-0.26.0", "jax-0.7.1", "jaxlib-0.7.0",
                          "triton-3.6.0", "jax_cuda13_pjrt-0.7.2", "nvidia_nccl_cu13-2.28.9",
                          "nvidia_cuda_runtime-13.0.96", "nvidia_cuda_runtime_cu12-12.8.90"});
  const std::string maps =
      maps_with({"/usr/bin/python3.10", "/usr/lib/libcuda.so.580.65.06", site + "torch/lib/libtorch_cpu.so",
                 site + "jaxlib/libjax_common.so", site + "nvidia/nccl/lib/libnccl.so.2",
                 site + "nvidia/cu13/lib/libcudart.so.13"});
  MappedVersions mapped;
  EXPECT_EQ(mapped.find_new(maps), Fields{{"python", "3.10"},
                                          {"driver", "580.65.06"},
                                          {"torch", "2.11.0+cu130"},
                                          {"jax", "0.7.1"},
                                          {"jaxlib", "0.7.0"},
                                          {"nccl", "2.28.9"},
                                          {"cuda_runtime", "13.0.96"}});
  EXPECT_EQ(mapped.find_new(maps_with({site + "triton/_C/libtriton.so", site + "torch/_C.so"})),
            Fields{{"triton", "3.6.0"}});
}

TEST(a_version_that_is_in_doubt_is_not_given) {
  const std::string site =
      folder_of_packages({"torch-2.10.0", "torch-2.11.0", "triton-3.6.0", "vllm-0.11.0"});
  EXPECT_EQ(MappedVersions().find_new(maps_with(
                {site + "torch/_C.so", site + "triton/_C/libtriton.so (deleted)", site + "vllm/weights.bin",
                 site + "jaxlib/x.so", "/lib/libcuda.so.1", "/lib/libnccl.so.2", "/usr/bin/python3"})),
            Fields());
}

TEST(version_numbers_are_written_as_their_makers_do) {
  EXPECT_EQ(cuda_version_text(12040), "12.4");
  EXPECT_EQ(cuda_version_text(0), "");
  EXPECT_EQ(nccl_version_text(22809), "2.28.9");
  EXPECT_EQ(nccl_version_text(2708), "2.7.8");
  EXPECT_EQ(python_version_text(0x030c0bf0), "3.12.11");
}

TEST(a_run_says_where_its_ranks_differ) {
  const std::array ranks{rank_with_versions(0, {{"torch", "2.11"}, {"nccl", "2.28"}}, "python a.py"),
                         rank_with_versions(1, {{"torch", "2.10"}, {"nccl", ""}}, "python b.py"),
                         rank_with_versions(2, {{"torch", "2.11"}}, "python c.py")};
  const RunInfo run = describe_run({ranks.data(), &ranks[1], &ranks[2]}, {{"batch", "64"}});
  EXPECT_EQ(run_text(run),
            "  command:  python a.py\n  labels:   batch=64\n  versions: nccl 2.28\n"
            "  the ranks differ: torch 2.11 (ranks 0,2) but 2.10 (rank 1)\n");
  EXPECT_EQ(run_json(run)["versions"]["torch"].dump(), R"("2.11")");
  EXPECT_EQ(run_json(run)["mixed_versions"].dump(),
            R"({"torch":[{"version":"2.11","ranks":[0,2]},{"version":"2.10","ranks":[1]}]})");
}
