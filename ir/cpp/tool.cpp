// `mlir-opt`'s command line and main loop, which MLIR's C API does not expose.

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace {
using PassListener = void (*)(MlirStringRef pass, bool succeeded);

struct Watcher : mlir::PassInstrumentation {
  PassListener listener;
  Watcher(PassListener listener) : listener(listener) {}
  void runAfterPass(mlir::Pass *pass, mlir::Operation *) override { listener(wrap(pass->getArgument()), true); }
  void runAfterPassFailed(mlir::Pass *pass, mlir::Operation *) override { listener(wrap(pass->getArgument()), false); }
};

template <class Plugin, class Use> void load(MlirStringRef path, MlirStringCallback error, void *data, Use use) {
  if (auto plugin = Plugin::load(unwrap(path).str()))
    use(*plugin);
  else
    error(wrap(llvm::toString(plugin.takeError())), data);
}
} // namespace

extern "C" {

void qoptToolWatchPasses(MlirPassManager manager, PassListener listener) {
  unwrap(manager)->addInstrumentation(std::make_unique<Watcher>(listener));
}

void qoptToolLoadPassPlugin(MlirStringRef path, MlirStringCallback error, void *data) {
  load<mlir::PassPlugin>(path, error, data, [](auto &plugin) { plugin.registerPassRegistryCallbacks(); });
}

void qoptToolLoadDialectPlugin(MlirDialectRegistry registry, MlirStringRef path, MlirStringCallback error, void *data) {
  load<mlir::DialectPlugin>(path, error, data,
                            [&](auto &plugin) { plugin.registerDialectRegistryCallbacks(*unwrap(registry)); });
}

void qoptToolRegisterOptions(MlirDialectRegistry registry) {
  mlir::registerCLIOptions("qopt", *unwrap(registry));
}

// 0: no such option; 1: stands alone; 2: needs a value.
int qoptToolOptionKind(MlirStringRef name) {
  llvm::cl::Option *option = llvm::cl::getRegisteredOptions().lookup(unwrap(name));
  return !option ? 0 : option->getValueExpectedFlag() == llvm::cl::ValueRequired ? 2 : 1;
}

bool qoptToolParseOptions(int count, const char *const *arguments, const char *overview) {
  return llvm::cl::ParseCommandLineOptions(count, arguments, overview, &llvm::errs());
}

MlirContext qoptToolNewContext(MlirDialectRegistry registry) {
  return wrap(new mlir::MLIRContext(*unwrap(registry), mlir::MLIRContext::Threading::DISABLED));
}

// The handler lives as long as the context, which is never freed.
void qoptToolPrintDiagnostics(MlirContext context, MlirStringCallback write) {
  unwrap(context)->printOpOnDiagnostic(false);
  llvm::raw_ostream *stream = &llvm::errs();
  if (write)
    stream = new mlir::detail::CallbackOstream(write, nullptr);
  new mlir::SourceMgrDiagnosticHandler(*new llvm::SourceMgr, unwrap(context), *stream);
}

// The C API parses either a module without a name or a single op.
MlirOperation qoptToolParseModule(MlirContext context, MlirStringRef source, MlirStringRef name) {
  auto files = std::make_shared<llvm::SourceMgr>();
  files->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), unwrap(name)), {});
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(files, unwrap(context));
  return wrap(module ? module.release().getOperation() : nullptr);
}

bool qoptToolMain(MlirDialectRegistry registry, MlirStringRef input, MlirStringRef name, bool bytecode,
                  void (*prepare)(MlirPassManager), MlirStringCallback write, void *data) {
  const auto given = mlir::MlirOptMainConfig::createFromCLOptions();
  auto config = given;
  config.setPassPipelineSetupFn([&](mlir::PassManager &manager) {
    mlir::LogicalResult outcome = given.setupPassPipeline(manager);
    prepare(wrap(&manager));
    return outcome;
  });
  if (bytecode)
    config.emitBytecode(true);
  if (config.shouldListPasses())
    return mlir::printRegisteredPasses(), true;
  mlir::detail::CallbackOstream output(write, data);
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(unwrap(input), unwrap(name));
  return mlir::succeeded(mlir::MlirOptMain(output, std::move(buffer), *unwrap(registry), config));
}
}
