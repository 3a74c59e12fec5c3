#include "plait/io/files.h"

#include "core/fail.h"
#include "io/disk.h"
#include "io/npy.h"
#include "io/npz.h"
#include "io/safetensors.h"

namespace plait {

namespace {

namespace fs = std::filesystem;

bool is_safetensors(const fs::path& path) { return path.extension() == ".safetensors"; }

}  // namespace

Array load(const Path& path) {
  return io::naming_file(path, [&] { return io::decode_npy(io::FileContents(path).bytes()); });
}

NamedArrays load_all(const Path& path) {
  return io::naming_file(path, [&] {
    return (is_safetensors(path) ? io::decode_safetensors
                                 : io::decode_npz)(io::FileContents(path).bytes());
  });
}

void save(const Path& path, const Array& array) {
  io::naming_file(path, [&] {
    if (fs::path(path).extension() != ".npy")
      fail<ValueError>("one array is saved to a file that ends in .npy");
    const io::EncodedNpy file(array);
    io::write_atomically(path, [&](const fs::path& partial) {
      io::write_file(partial, {file.header, file.elements.bytes()});
    });
  });
}

void save(const Path& path, const NamedArrays& arrays) {
  io::naming_file(path, [&] {
    if (fs::path(path).extension() != ".npz" && !is_safetensors(path))
      fail<ValueError>("named arrays are saved to a file that ends in .npz or .safetensors");
    io::write_atomically(path, [&](const fs::path& partial) {
      is_safetensors(path) ? io::write_safetensors(partial, arrays)
                           : io::write_npz(partial, arrays);
    });
  });
}

}  // namespace plait
