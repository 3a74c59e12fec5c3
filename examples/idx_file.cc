#include "idx_file.h"

#include <zlib.h>

namespace pt = plait;

pt::Array read_idx(std::filesystem::path path) {
  if (!exists(path)) path += ".gz";
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.string().c_str(), "rb"),
                                                           gzclose);
  if (!file)
    throw pt::FileError(path.string() + ": cannot be opened. Is Fashion-MNIST in that folder?");
  const auto read = [&](std::int64_t count) {
    std::vector<std::uint8_t> bytes(count);
    if (gzfread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
      throw pt::FormatError(path.string() + ": the file is cut off");
    return bytes;
  };

  // Two zeros, 8 for unsigned bytes, the number of axes, and each size in four big-endian bytes.
  const std::vector<std::uint8_t> magic = read(4);
  if (magic[0] != 0 || magic[1] != 0 || magic[2] != 8)
    throw pt::FormatError(path.string() + ": not an IDX file of bytes");
  pt::Shape shape(magic[3]);
  for (std::int64_t& size : shape) {
    for (const std::uint8_t byte : read(4)) size = size << 8 | byte;
  }
  return pt::asarray(read(pt::checked_size(shape)), shape);
}
