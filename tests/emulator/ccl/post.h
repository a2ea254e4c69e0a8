// Carries the stand-in library's messages between processes, as files in one folder.
#pragma once

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>

namespace emulator::ccl {

class Post {
 public:
  Post(std::string folder, int rank) : folder_(std::move(folder)), rank_(rank) {}

  // Does nothing once the folder is gone.
  void send(int to, const std::string& bytes) {
    const std::string path = path_of(rank_, to, sent_[to]++);
    std::ofstream(path + "~") << bytes;
    std::rename((path + "~").c_str(), path.c_str());
  }

  // The next one from that rank, if it has come.
  std::optional<std::string> receive(int from) {
    const std::string path = path_of(from, rank_, received_[from]);
    std::ifstream file(path, std::ios::ate);
    if (!file) return std::nullopt;
    std::string bytes(file.tellg(), '\0');
    file.seekg(0).read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    std::remove(path.c_str());
    ++received_[from];
    return bytes;
  }

  // The last rank to leave finds the folder empty. After an abort, whatever is in it goes too.
  void leave(bool aborting) const {
    std::error_code ignored;
    aborting ? std::filesystem::remove_all(folder_, ignored)
             : std::filesystem::remove(folder_, ignored);
  }

 private:
  std::string path_of(int from, int to, int number) const {
    return folder_ + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" +
           std::to_string(number);
  }

  std::string folder_;
  int rank_;
  std::map<int, int> sent_;
  std::map<int, int> received_;
};

}  // namespace emulator::ccl
