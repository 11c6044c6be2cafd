// Runs an ExecuTorch model. It takes the flags of upstream's executor_runner, so its guides apply.

#include <dlfcn.h>
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>
#include <gflags/gflags.h>

#include <cstdio>
#include <cstdlib>

#include "inputs.h"
#include "io.h"
#include "model.h"
#include "outputs.h"
#include "report.h"
#include "threadpool.h"

DECLARE_bool(help);
DEFINE_string(model_path, "model.pte", "The .pte or .bpte file to run.");
DEFINE_string(data_path, "", "The .ptd file with the weights, if they were exported apart.");
DEFINE_string(method_name, "", "The method to run. Default: the first.");
DEFINE_string(method, "", "The same as --method_name.");
DEFINE_string(inputs, "",
              "A .npy or raw file for each input tensor, separated by commas. Default: all ones.");
DEFINE_string(output_file, "",
              "With NAME, write output N raw to NAME-N.bin. With NAME.npy, write NAME-N.npy.");
DEFINE_string(operator_library, "", "Libraries of custom operators, separated by commas.");
DEFINE_uint32(test_case, 0, "Which test case of a bundled program gives the inputs.");
DEFINE_bool(verify, true, "Compare the outputs with those of a bundled program's test case.");
DEFINE_double(atol, 0.01, "An output of a test case may be off by atol + rtol * abs(expected).");
DEFINE_double(rtol, 0.01, "See --atol.");
DEFINE_string(report_path, "", "Where to write the peak memory and the CPU's features, as JSON.");
DEFINE_string(print_output, "summary", "What to print of the outputs: none, summary or all.");
DEFINE_bool(print_all_output, false, "The same as --print_output=all.");
DEFINE_uint32(num_executions, 1, "How often to run the model.");
DEFINE_string(etdump_path, "model.etdump",
              "Where to write the profile. Empty: run without profiling.");
DEFINE_int32(cpu_threads, -1,
             "How many threads compute. -1: one for each fast core. 0: the runtime's own choice.");

namespace runner {
namespace {

constexpr int most_threads = 1024;

void parse_flags(int argc, char** argv) {
  gflags::SetUsageMessage("runs an ExecuTorch model, and writes its outputs and its profile");
  gflags::SetVersionString(EXECUTORCH_VERSION);
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, true);
  // Left to itself, gflags lists its own flags too, and exits with status 1.
  if (FLAGS_help) {
    gflags::ShowUsageWithFlagsRestrict(argv[0], "main.cpp");
    std::exit(0);
  }
  gflags::HandleCommandLineHelpFlags();
  if (argc > 1) {
    fail("unexpected argument `%s`; name a model with --model_path, and see --help", argv[1]);
  }
  if (FLAGS_print_output != "none" && FLAGS_print_output != "summary" &&
      FLAGS_print_output != "all") {
    fail("--print_output takes none, summary or all, not `%s`", FLAGS_print_output.c_str());
  }
  if (FLAGS_num_executions == 0) {
    fail("--num_executions must be 1 or more");
  }
  if (FLAGS_cpu_threads < -1 || FLAGS_cpu_threads > most_threads) {
    fail("--cpu_threads must be from -1 to %d", most_threads);
  }
}

// Shows the runtime's errors but not its chatter, and turns its failed assertions into exit
// status 1.
void start_runtime() {
  const auto log = [](et_timestamp_t, et_pal_log_level_t level, const char*, const char*, size_t,
                      const char* message, size_t) {
    if (level == et_pal_log_level_t::kError || level == et_pal_log_level_t::kFatal) {
      std::fprintf(stderr, "executorch: %s\n", message);
    }
  };
  et::PalImpl platform = et::PalImpl::create(log, "main.cpp");
  platform.abort = [] { fail("the runtime gave up on %s", FLAGS_model_path.c_str()); };
  et::register_pal(platform);
  et::runtime_init();

  namespace extension = executorch::extension;
  const uint32_t threads =
      FLAGS_cpu_threads < 0 ? extension::cpuinfo::get_num_performant_cores() : FLAGS_cpu_threads;
  if (auto* pool = extension::threadpool::get_threadpool(); pool && threads) {
    pool->_unsafe_reset_threadpool(threads);
  }
}

// A library registers its operators as it is loaded.
void load_operators() {
  for (const std::string& path : split_at_commas(FLAGS_operator_library)) {
    read_file(path, "the operator library", 0);
    // dlopen would search the system for a name that has no slash.
    const std::string located = path.front() == '/' ? path : "./" + path;
    if (!dlopen(located.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
      fail("cannot load the operator library %s: %s; build it for this bundle's platform",
           path.c_str(), dlerror());
    }
  }
}

void execute(et::Method& method, const Inputs& inputs) {
  et_timestamp_t ticks = 0;
  for (uint32_t run = 0; run < FLAGS_num_executions; ++run) {
    inputs.set(method);
    const et_timestamp_t start = et::pal_current_ticks();
    const et::Error error = method.execute();
    ticks += et::pal_current_ticks() - start;
    require(error, "run " + FLAGS_model_path);
  }
  const et_tick_ratio_t to_ns = et::pal_ticks_to_ns_multiplier();
  const double milliseconds = 1e-6 * ticks * to_ns.numerator / to_ns.denominator;
  std::fprintf(stderr, "Model executed successfully %u time(s) in %f ms.\n", FLAGS_num_executions,
               milliseconds);
}

void run() {
  const bool profiling = !FLAGS_etdump_path.empty();
  executorch::etdump::ETDumpGen tracer;
  const std::string& method_name = FLAGS_method.empty() ? FLAGS_method_name : FLAGS_method;
  Model model(FLAGS_model_path, FLAGS_data_path, method_name, profiling ? &tracer : nullptr);
  TestCase test_case;
  if (model.bundled() && FLAGS_inputs.empty()) {
    test_case = model.bundled()->test_case(model.method().method_meta().name(), FLAGS_test_case);
  }
  const Inputs inputs(model, split_at_commas(FLAGS_inputs), test_case.inputs);
  require_no_input(FLAGS_etdump_path, "the ETDump");
  execute(model.method(), inputs);

  if (!FLAGS_report_path.empty()) {
    write_report(FLAGS_report_path);
  }
  if (!FLAGS_output_file.empty()) {
    write_outputs(model.method(), FLAGS_output_file);
  }
  if (FLAGS_print_all_output || FLAGS_print_output == "all") {
    print_all(model.method());
  } else if (FLAGS_print_output == "summary") {
    print_summary(model.method());
  }
  if (profiling) {
    const executorch::etdump::ETDumpResult dump = tracer.get_etdump_data();
    write_file(FLAGS_etdump_path, "the ETDump", dump.buf, dump.size);
    std::free(dump.buf);
  }
  if (FLAGS_verify && !test_case.outputs.empty()) {
    verify_outputs(model.method(), test_case.outputs, FLAGS_atol, FLAGS_rtol);
  }
}

}  // namespace
}  // namespace runner

int main(int argc, char** argv) {
  runner::parse_flags(argc, argv);
  runner::start_runtime();
  runner::load_operators();
  runner::run();
}
