// Serves TVM's RPC protocol on 127.0.0.1, to one client at a time.
// A client can run any code through it, so there is no way to make it listen to a network.
#include <arpa/inet.h>
#include <ftw.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <system_error>

#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/function.h>

namespace {

using tvm::ffi::Function;

constexpr char kUsage[] = "usage: tvm_server PORT\nServes TVM's RPC on that port of 127.0.0.1.\n";
constexpr int32_t kMagic = 0xff271;
constexpr int32_t kLongestKey = 4096;
constexpr unsigned kHandshakeSeconds = 10;

// Passes on the result of a system call, or throws its error.
int checked(int result, const std::string& doing) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot " + doing);
  return result;
}

// Gives the port that the text names, or 0 if it names none.
int parse_port(const char* text) {
  char* end = nullptr;
  const long port = std::strtol(text, &end, 10);
  return *end == '\0' && port > 0 && port <= 65535 ? port : 0;
}

int listen_on_loopback(int port) {
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "open a socket");
  const int yes = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(port);
  const std::string doing = "listen on port " + std::to_string(port);
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address), doing);
  checked(listen(listener, 1), doing);
  return listener;
}

void receive(int client, void* data, ssize_t size) {
  if (recv(client, data, size, MSG_WAITALL) != size) throw std::runtime_error("the client left");
}

// Greets a client, and gives its key, such as "client: -timeout=600".
// Each side sends the magic number, the length of its key, and the key.
std::string shake_hands(int client) {
  int32_t theirs[2];
  receive(client, theirs, sizeof theirs);
  const auto [magic, length] = theirs;
  if (magic != kMagic || length <= 0 || length > kLongestKey) {
    throw std::runtime_error("the client does not speak TVM's RPC protocol");
  }
  std::string key(length, '\0');
  receive(client, key.data(), length);

  const std::string our_key = "server:";
  const int32_t ours[] = {kMagic, static_cast<int32_t>(our_key.size())};
  checked(send(client, ours, sizeof ours, 0), "answer the client");
  checked(send(client, our_key.data(), our_key.size(), 0), "answer the client");
  return key;
}

// Gives the seconds that the client allows its session, or 0 for no limit.
unsigned session_seconds(const std::string& key) {
  const std::string option = "-timeout=";
  const size_t start = key.rfind(option);
  return start == std::string::npos ? 0 : std::atoi(key.c_str() + start + option.size());
}

// Answers a client until it leaves or its time is up. What it uploads goes into the folder.
void run_session(int client, const std::string& folder) {
  alarm(kHandshakeSeconds);
  alarm(session_seconds(shake_hands(client)));
  auto path = [folder](const std::string& name) { return folder + "/" + name; };
  auto load = [path](const std::string& name) {
    return tvm::ffi::Module::LoadFromFile(path(name));
  };
  Function::SetGlobal("tvm.rpc.server.workpath", Function::FromTyped(path));
  Function::SetGlobal("tvm.rpc.server.load_module", Function::FromTyped(load));
  Function::GetGlobalRequired("rpc.ServerLoop")(client);
}

void remove_folder(const char* folder) {
  auto remove_one = [](const char* path, const struct stat*, int, FTW*) { return remove(path); };
  nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

// Serves a client in a process of its own, so that a model that crashes ends only that session.
void serve(int listener, int client) {
  // Not under /tmp, from which many boards refuse to load a library.
  char folder[] = "./tvm-session-XXXXXX";
  checked(mkdtemp(folder) ? 0 : -1, "write in the current folder");
  const pid_t session = checked(fork(), "start a session");
  if (session == 0) {
    close(listener);
    run_session(client, folder);
    _exit(0);
  }
  int status = 0;
  waitpid(session, &status, 0);
  if (WIFSIGNALED(status)) {
    std::fprintf(stderr, "tvm_server: the session ended with: %s\n", strsignal(WTERMSIG(status)));
  }
  remove_folder(folder);
  // The client learns of a crash only now, when its cause has been printed.
  close(client);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::strcmp(argv[1], "--help") == 0) {
    std::fputs(kUsage, stdout);
    return 0;
  }
  const int port = argc == 2 ? parse_port(argv[1]) : 0;
  if (port == 0) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  try {
    const int listener = listen_on_loopback(port);
    while (true) serve(listener, checked(accept(listener, nullptr, nullptr), "accept a client"));
  } catch (const std::exception& error) {
    // A session's process ends here too, if it fails.
    std::fprintf(stderr, "tvm_server: %s\n", error.what());
    return 1;
  }
}
