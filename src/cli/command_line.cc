#include "cli/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "comm/zmq_transport.h"
#include "device/cpu/cpu_device.h"
#include "mpi/library.h"
#include "singa/version.h"

DEFINE_string(init, "", "write a job that learns from this data, to -output");
DEFINE_string(label, "", "with -init, a column to predict: name or number");
DEFINE_string(text, "", "with -init, the column of texts to learn from");
DEFINE_string(task, "", "with -init: classify, regress or generate");
DEFINE_string(conf, "", "the job file");
DEFINE_bool(resume, false, "continue from the newest whole checkpoint");
DEFINE_bool(test, false, "run the test net on the trained model");
DEFINE_bool(check, false,
            "check the job and its data, describe them, and exit");
DEFINE_string(graph, "", "with -check, draw the split net for Graphviz");
DEFINE_int64(generate, 0,
             "print up to N tokens of text from the trained model");
DEFINE_string(prompt, "", "with -generate, the text to go on from or answer");
DEFINE_string(system, "", "with -generate, a conversation's system message");
DEFINE_double(temperature, 1,
              "with -generate: 0 takes the likeliest token (default: 1)");
DEFINE_int64(top_k, 0, "with -generate, draw from the K likeliest tokens only");
DEFINE_double(top_p, 1,
              "with -generate, from the likeliest that add up to P only");
DEFINE_string(predict, "",
              "write the model's outputs for this data, to -output");
DEFINE_string(export, "",
              "write the model as .onnx, .safetensors, .ckpt or FOLDER/");
DEFINE_string(convert, "", "write this data as a kvfile, to -output");
DEFINE_string(output, "", "the file that -init, -predict or -convert writes");
DEFINE_string(mean, "", "write the mean of -convert's or the training data");
DEFINE_string(override, "", "job fields to merge over the job file");
DEFINE_string(model, "",
              "the trained model (default: the newest checkpoint), or the one "
              "that -init starts from");
DEFINE_string(singa_conf, "",
              "settings (default: conf/singa.conf, if present)");
DEFINE_int32(singa_job, -1, "run as one process of the job with this ID");
DEFINE_int32(singa_rank, -1,
             "with -singa_job, which one (default: lowest free)");
DEFINE_string(host, "localhost",
              "the name at which other hosts reach this one");
DEFINE_string(console, "", "serve the scripts in bin/, such as with \"list\"");
DECLARE_bool(help);
DECLARE_bool(version);

namespace singa {
namespace {

struct Flag {
  const char* name;
  std::string_view value;   // The value's name in the help; empty for a switch.
  std::string_view help{};  // Help text, for the two flags that gflags defines.
};

// gflags also knows its own flags and glog's, which we do not accept.
constexpr std::array kFlags{
    Flag{"init", "DATA"},
    Flag{"label", "COLUMN"},
    Flag{"text", "COLUMN"},
    Flag{"task", "TASK"},
    Flag{"conf", "FILE"},
    Flag{"resume", ""},
    Flag{"test", ""},
    Flag{"check", ""},
    Flag{"graph", "FILE"},
    Flag{"generate", "N"},
    Flag{"prompt", "TEXT"},
    Flag{"system", "TEXT"},
    Flag{"temperature", "T"},
    Flag{"top_k", "K"},
    Flag{"top_p", "P"},
    Flag{"predict", "INPUT"},
    Flag{"export", "FILE"},
    Flag{"convert", "INPUT"},
    Flag{"output", "FILE"},
    Flag{"mean", "FILE"},
    Flag{"override", "TEXT"},
    Flag{"model", "FILE"},
    Flag{"singa_conf", "FILE"},
    Flag{"singa_job", "N"},
    Flag{"singa_rank", "R"},
    Flag{"host", "NAME"},
    Flag{"console", "COMMAND"},
    Flag{"help", "", "print this text (also -h)"},
    Flag{"version", "", "print the version and what this build can use"}};

// "conf" for -conf, --conf and -conf=FILE; empty for what is no flag.
std::string_view NameIn(std::string_view argument) {
  if (!argument.starts_with('-')) return {};
  argument.remove_prefix(argument.starts_with("--") ? 2 : 1);
  return argument.substr(0, argument.find('='));
}

const Flag* FindFlag(std::string_view argument) {
  if (argument == "-h") argument = "-help";
  const auto* flag = std::find_if(
      kFlags.begin(), kFlags.end(),
      [&](const Flag& each) { return NameIn(argument) == each.name; });
  return flag == kFlags.end() ? nullptr : flag;
}

InputError NotAFlag(const std::string& argument) {
  std::vector<std::string> names;
  names.reserve(kFlags.size());
  for (const Flag& flag : kFlags)
    names.push_back(fmt::format("-{}", flag.name));
  if (NameIn(argument).empty()) {
    return InputError{fmt::format(
        "unexpected argument \"{}\"; a job file goes after -conf, and the text "
        "after -override or -prompt needs quotes. See singa -help",
        argument)};
  }
  return InputError{
      fmt::format("unknown flag {}.{} See singa -help", argument,
                  Suggest(fmt::format("-{}", NameIn(argument)), names))};
}

// Takes the place of gflags' own loop, which exits with status 1 on a mistake,
// takes a flag for a missing value and forgets all but the last of a repeat.
// Returns the values of -label, the one flag that may be repeated.
std::vector<std::string> SetFlags(const std::vector<std::string>& arguments) {
  std::vector<std::string> labels;
  std::map<const Flag*, std::string> given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const Flag* flag = FindFlag(argument);
    if (flag == nullptr) throw NotAFlag(argument);
    std::string value = "true";
    if (const size_t equals = argument.find('='); equals != std::string::npos) {
      value = argument.substr(equals + 1);
    } else if (!flag->value.empty()) {
      if (++i == arguments.size() || FindFlag(arguments[i]) != nullptr) {
        throw InputError(fmt::format("-{0} needs a value, as in -{0} {1}",
                                     flag->name, flag->value));
      }
      value = arguments[i];
    }
    if (flag == FindFlag("-label")) {
      labels.push_back(value);
    } else if (given.try_emplace(flag, value).first->second != value) {
      throw InputError(
          fmt::format("-{} is given twice, as \"{}\" and \"{}\"; give it once",
                      flag->name, given[flag], value));
    }
    if (gflags::SetCommandLineOption(flag->name, value.c_str()).empty()) {
      throw InputError(fmt::format(
          "-{} is \"{}\", but takes {}", flag->name, value,
          flag->value.empty()
              ? "no value, true or false"
              : (flag->value == "T" || flag->value == "P" ? "a number"
                                                          : "a whole number")));
    }
  }
  return labels;
}

bool IsGiven(const char* flag) {
  return !gflags::GetCommandLineFlagInfoOrDie(flag).is_default;
}

std::optional<GenerateRequest> GenerateRequestOfFlags() {
  if (!IsGiven("generate")) {
    if (std::ranges::any_of(
            std::array{"prompt", "system", "temperature", "top_k", "top_p"},
            IsGiven))
      throw InputError(
          "-prompt, -system, -temperature, -top_k and -top_p need -generate N, "
          "where N is the length of the text");
    return std::nullopt;
  }
  if (FLAGS_test || FLAGS_check || FLAGS_resume || IsGiven("singa_job"))
    throw InputError(
        "-generate runs alone, on the trained model; leave out -test, -check, "
        "-resume and -singa_job");
  if (FLAGS_generate < 0)
    throw InputError(fmt::format(
        "-generate is {}, but takes a length from 0 up", FLAGS_generate));
  if (!std::isfinite(FLAGS_temperature) || FLAGS_temperature < 0)
    throw InputError(fmt::format(
        "-temperature is {}, but takes a number from 0 up, such as 0.7",
        FLAGS_temperature));
  if (FLAGS_top_k < 0)
    throw InputError(fmt::format(
        "-top_k is {}, but takes a number of tokens such as 40, or 0 for all",
        FLAGS_top_k));
  if (std::isnan(FLAGS_top_p) || FLAGS_top_p <= 0 || FLAGS_top_p > 1)
    throw InputError(fmt::format(
        "-top_p is {}, but takes a number above 0 and up to 1, such as 0.9",
        FLAGS_top_p));
  return GenerateRequest{
      FLAGS_generate,
      FLAGS_prompt,
      IsGiven("system") ? std::optional(FLAGS_system) : std::nullopt,
      {FLAGS_temperature, FLAGS_top_k, FLAGS_top_p}};
}

// Refuses all flags but `taken`. `alone` begins the error, such as "-export
// runs alone".
void RequireOnly(std::initializer_list<std::string_view> taken,
                 std::string_view alone) {
  for (const Flag& flag : kFlags) {
    const gflags::CommandLineFlagInfo info =
        gflags::GetCommandLineFlagInfoOrDie(flag.name);
    if (info.is_default) continue;
    if (std::find(taken.begin(), taken.end(), flag.name) == taken.end())
      throw InputError(fmt::format("{}; leave out -{}", alone, flag.name));
    if (info.current_value.empty() && flag.value != "TEXT")
      throw InputError(fmt::format("-{} is empty; name a file", flag.name));
  }
}

// Builds the command of -predict or -export, one of which must be given.
CommandLine ModelCommand(const RunOptions& options) {
  CommandLine command{CommandLine::Action::kPredict, options};
  if (IsGiven("predict")) {
    RequireOnly(
        {"predict", "output", "conf", "override", "model", "singa_conf"},
        "-predict runs alone, on the trained model");
    if (!IsGiven("output"))
      throw InputError(
          "-predict needs -output FILE, such as -output predictions.csv");
    command.input = FLAGS_predict;
    command.output = FLAGS_output;
    return command;
  }
  RequireOnly({"export", "conf", "override", "model", "singa_conf"},
              "-export runs alone, and names its own file");
  command.action = CommandLine::Action::kExport;
  command.output = FLAGS_export;
  return command;
}

std::optional<LearningTask> TaskOfFlags() {
  if (!IsGiven("task")) return std::nullopt;
  if (FLAGS_task == "classify") return LearningTask::kClassify;
  if (FLAGS_task == "regress") return LearningTask::kRegress;
  if (FLAGS_task == "generate") return LearningTask::kGenerate;
  throw InputError(fmt::format(
      "-task is \"{}\", but takes classify, regress or generate", FLAGS_task));
}

CommandLine InitCommandOfFlags(std::vector<std::string> labels) {
  if (!IsGiven("init"))
    throw InputError(
        "-label, -text and -task need -init DATA, which writes a job");
  if (std::count(labels.begin(), labels.end(), "") > 0)
    throw InputError("-label is empty; give a column's name, or its number");
  if (IsGiven("text") && FLAGS_text.empty())
    throw InputError("-text is empty; give a column's name, or its number");
  CommandLine command{CommandLine::Action::kInit, {}};
  command.init = {FLAGS_init,    FLAGS_output,   std::move(labels),
                  TaskOfFlags(), FLAGS_override, FLAGS_model,
                  FLAGS_text};
  RequireOnly({"init", "output", "label", "text", "task", "override", "model"},
              "-init runs alone, and only writes a job");
  if (!IsGiven("output"))
    throw InputError("-init needs -output FILE, such as -output job.conf");
  return command;
}

CommandLine ConvertCommandOfFlags() {
  RequireOnly({"convert", "output", "mean", "conf", "override"},
              "-convert and -mean run alone");
  if (IsGiven("convert") && !IsGiven("output") && !IsGiven("mean"))
    throw InputError("-convert needs -output FILE, -mean FILE or both");
  if (!IsGiven("convert") && (IsGiven("output") || !IsGiven("conf"))) {
    throw InputError(
        "-mean needs its data; write -convert INPUT, or -conf FILE without "
        "-output for the job's training data");
  }
  CommandLine command{CommandLine::Action::kConvert, {}};
  command.options.job_path = FLAGS_conf;
  command.options.override_text = FLAGS_override;
  command.convert = {FLAGS_convert, FLAGS_output, FLAGS_mean};
  return command;
}

}  // namespace

CommandLine ParseCommandLine(const std::vector<std::string>& arguments) {
  const gflags::FlagSaver restores_defaults;
  std::vector<std::string> labels = SetFlags(arguments);
  if (arguments.empty() || FLAGS_help) return {CommandLine::Action::kHelp, {}};
  if (FLAGS_version) return {CommandLine::Action::kVersion, {}};
  if (IsGiven("init") || IsGiven("label") || IsGiven("text") || IsGiven("task"))
    return InitCommandOfFlags(std::move(labels));
  if (IsGiven("convert") || IsGiven("mean")) return ConvertCommandOfFlags();
  const bool predicts_or_exports = IsGiven("predict") || IsGiven("export");
  if (IsGiven("output") && !predicts_or_exports)
    throw InputError(
        "-output needs -predict INPUT, -convert INPUT or -init DATA");
  const bool only_uses_model = predicts_or_exports || IsGiven("generate");
  if (FLAGS_conf.empty() && !IsGiven("console") &&
      !(only_uses_model && IsGiven("model"))) {
    throw InputError(
        fmt::format("no job file is named; add -conf FILE{}. See singa -help",
                    only_uses_model ? " or -model FILE" : ""));
  }
  if (IsGiven("model") &&
      (FLAGS_model.empty() || !(FLAGS_test || only_uses_model))) {
    throw InputError(
        "-model needs a file, and -test, -predict, -export or -generate; to "
        "train from a file, name it as checkpoint_path in the job");
  }
  if (IsGiven("graph") && !(FLAGS_check && (FLAGS_graph.ends_with(".dot") ||
                                            FLAGS_graph.ends_with(".gv")))) {
    throw InputError(fmt::format(
        "-graph is \"{}\"; it needs -check and a name that ends in .dot or "
        ".gv. `dot -Tsvg net.dot > net.svg` then makes a picture",
        FLAGS_graph));
  }
  if (IsGiven("singa_rank") && (FLAGS_singa_job < 0 || FLAGS_singa_rank < 0)) {
    throw InputError(fmt::format(
        "-singa_rank is {}; it takes a number from 0 up, and needs -singa_job "
        "with the same ID for every rank",
        FLAGS_singa_rank));
  }
  RunOptions options{.job_path = FLAGS_conf,
                     .override_text = FLAGS_override,
                     .resume = FLAGS_resume,
                     .test = FLAGS_test,
                     .check = FLAGS_check,
                     .graph_path = FLAGS_graph,
                     .model_path = FLAGS_model,
                     .settings_path = FLAGS_singa_conf,
                     .job_id = std::nullopt,
                     .host = FLAGS_host};
  if (predicts_or_exports) return ModelCommand(options);
  options.generate = GenerateRequestOfFlags();
  if (FLAGS_singa_job >= 0) options.job_id = FLAGS_singa_job;
  if (FLAGS_singa_rank >= 0) options.rank = FLAGS_singa_rank;
  if (IsGiven("console"))
    return {CommandLine::Action::kConsole, options, FLAGS_console};
  return {CommandLine::Action::kRun, options};
}

std::string HelpText() {
  std::string text =
      "Usage: singa -conf FILE [FLAG...]\n"
      "       singa -init TABLE.csv -label COLUMN -output FILE\n"
      "       singa -init PHOTOS/ [-model PRETRAINED] -output FILE\n"
      "       singa -init CHATS.jsonl [-model PRETRAINED] -output FILE\n"
      "       singa -init BOOK.txt -task generate [-model PRETRAINED] -output "
      "FILE\n"
      "Trains the neural net that a job file describes. With -model, -predict, "
      "-export\nand -generate need no job file.\n\n";
  for (const Flag& flag : kFlags) {
    text += fmt::format(
        "  {:18}{}\n", fmt::format("-{} {}", flag.name, flag.value),
        flag.help.empty()
            ? gflags::GetCommandLineFlagInfoOrDie(flag.name).description
            : std::string(flag.help));
  }
  return text +
         "\nExit status: 0 done, 1 the run failed, 2 wrong input, 128 + N "
         "stopped by signal N.\n";
}

std::string VersionText(GpuLoader load_gpus) {
  std::string gpus;
  try {
    const std::unique_ptr<GpuPlatform> platform = load_gpus();
    gpus = fmt::format("{} ({})", fmt::join(platform->Models(), ", "),
                       platform->Versions());
  } catch (const std::runtime_error& error) {
    gpus = fmt::format("none ({})", error.what());
  }
  return fmt::format(
      "singa {}\n"
      "Vector instructions: {}\n"
      "GPUs: {}\n"
      "Transports: {} (in-process, same-host, TCP), {}\n",
      kVersion, CpuVectorInstructions(), gpus, ZmqVersion(), DescribeMpi());
}

}  // namespace singa
