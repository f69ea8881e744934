#include "client/cli/local_server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <vector>

#include "core/base/error.h"

namespace varibatch::cli {
namespace {

constexpr std::string_view kReadyPrefix = "listening on ";

// Without the variables that would configure the user's real server.
std::vector<char*> CleanEnvironment() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("VARIBATCH_")) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

}  // namespace

LocalServer::LocalServer() {
  const auto program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("varibatch-server");
  const std::vector<char*> environment = CleanEnvironment();
  const bool has_folder = mkdtemp(folder_.data()) != nullptr;
  address_ = "unix:" + folder_ + "/socket";
  std::array<int, 2> pipe_ends{};
  process_ = has_folder && pipe2(pipe_ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (process_ < 0) throw std::system_error(errno, std::generic_category(), "starting a server");
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Ctrl-C is for the client, which then stops the server.
    setsid();
    dup2(pipe_ends[1], STDOUT_FILENO);
    execle(program.c_str(), program.c_str(), "--listen", address_.c_str(), "--log-level", "error",
           nullptr, environment.data());
    _exit(1);
  }
  close(pipe_ends[1]);
  std::string line;
  for (char next = 0; read(pipe_ends[0], &next, 1) == 1 && next != '\n';) line += next;
  close(pipe_ends[0]);
  if (!line.starts_with(kReadyPrefix)) {
    rmdir(folder_.c_str());
    Fail(Reason::kInvalidRequest, program.string(), " did not start; name a server with --server");
  }
}

LocalServer::~LocalServer() {
  // It holds nothing that is worth a drain.
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace varibatch::cli
