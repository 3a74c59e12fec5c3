#include "plait/io/files.h"

#include "core/fail.h"
#include "io/disk.h"
#include "io/npy.h"
#include "io/npz.h"

namespace plait {

namespace fs = std::filesystem;

Array load(const fs::path& path) {
  return io::naming_file(path, [&] { return io::decode_npy(io::FileContents(path).bytes()); });
}

NamedArrays load_all(const fs::path& path) {
  return io::naming_file(path, [&] { return io::decode_npz(io::FileContents(path).bytes()); });
}

void save(const fs::path& path, const Array& array) {
  io::naming_file(path, [&] {
    if (path.extension() != ".npy")
      fail<ValueError>("one array is saved to a file that ends in .npy");
    const io::EncodedNpy file(array);
    io::write_atomically(path, [&](const fs::path& partial) {
      io::write_file(partial, {file.header, file.data()});
    });
  });
}

void save(const fs::path& path, const NamedArrays& arrays) {
  io::naming_file(path, [&] {
    if (path.extension() != ".npz")
      fail<ValueError>("named arrays are saved to a file that ends in .npz");
    io::write_atomically(path, [&](const fs::path& partial) { io::write_npz(partial, arrays); });
  });
}

}  // namespace plait
