#include "io/npz.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>

#include "core/allocator.h"
#include "core/fail.h"
#include "core/meter.h"
#include "io/disk.h"
#include "io/npy.h"

namespace plait::io {
namespace {

constexpr std::string_view suffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// The most that deflate can shrink anything by.
constexpr std::uint64_t max_inflation = 1032;

/// `budget` is what the whole archive may still unpack to.
Array read_entry(zip_t* archive, zip_uint64_t index, std::uint64_t& budget) {
  zip_stat_t facts{};
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive, index, 0),
                                                                 zip_fclose);
  if (!entry || zip_stat_index(archive, index, 0, &facts) != 0)
    fail<FormatError>("{}", zip_strerror(archive));
  if (facts.size > budget)
    fail<FormatError>("the archive would unpack to over {} times its size", max_inflation);
  budget -= facts.size;
  // With a byte to spare, the read goes on to the end, where the checksum is compared.
  const memory::Block block(static_cast<std::int64_t>(facts.size) + 1);
  char* const bytes = reinterpret_cast<char*>(block.data());
  for (std::int64_t done = 0;;) {
    Meter::check();
    const zip_int64_t count =
        zip_fread(entry.get(), bytes + done, std::min<std::int64_t>(block.bytes() - done, 1 << 22));
    if (count < 0) fail<FormatError>("{}", zip_file_strerror(entry.get()));
    if (count == 0) return decode_npy({bytes, static_cast<std::size_t>(done)});
    if ((done += count) == block.bytes()) fail<FormatError>("it is longer than the archive says");
  }
}

}  // namespace

NamedArrays decode_npz(std::string_view file) {
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
  const Archive archive(
      source && !file.empty() ? zip_open_from_source(source, ZIP_RDONLY, nullptr) : nullptr,
      zip_discard);
  if (!archive) {
    zip_source_free(source);
    fail<FormatError>(file.starts_with("PK") ? "the archive is cut off or damaged"
                                             : "it is not a .npz file");
  }
  NamedArrays arrays;
  std::uint64_t budget = max_inflation * file.size();
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* entry = zip_get_name(archive.get(), i, 0);
    if (!entry) fail<FormatError>("{}", zip_strerror(archive.get()));
    std::string_view name = entry;
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    arrays.emplace_back(name,
                        naming_file(entry, [&] { return read_entry(archive.get(), i, budget); }));
  }
  return arrays;
}

void write_npz(const std::filesystem::path& path, const NamedArrays& arrays) {
  if (arrays.empty()) {  // libzip would delete the file. This is the record that ends an archive.
    return write_file(path, {"PK\5\6", std::string(18, '\0')});
  }
  std::deque<EncodedNpy> files;  // libzip reads them only when it closes.
  Archive archive(zip_open(path.string().c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) fail<FileError>("the archive cannot be created");
  for (const auto& [name, array] : arrays) {
    if (name.find('\0') != std::string::npos)
      fail<ValueError>("an array's name must not hold a NUL character");
    const EncodedNpy& file = files.emplace_back(array);
    const auto fragment = [](std::string_view bytes) {
      return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())),
                                   bytes.size()};
    };
    const std::array fragments{fragment(file.header), fragment(file.elements.bytes())};
    zip_source_t* source =
        zip_source_buffer_fragment(archive.get(), fragments.data(), fragments.size(), 0);
    const zip_int64_t index =
        source ? zip_file_add(archive.get(), (name + std::string(suffix)).c_str(), source,
                              ZIP_FL_ENC_UTF_8)
               : -1;
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) != 0) {
      fail<FileError>(R"(cannot add "{}": {})", name, zip_strerror(archive.get()));
    }
  }
  if (zip_close(archive.get()) != 0) fail<FileError>("{}", zip_strerror(archive.get()));
  static_cast<void>(archive.release());  // Closing it freed it.
}

}  // namespace plait::io
