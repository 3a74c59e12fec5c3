// A checkpoint's arrays are named "<part>/<name>", "<part>/<name>/grad" and "random".

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "io/disk.h"
#include "io/safetensors.h"
#include "plait/io/state.h"
#include "plait/ops/creation.h"
#include "plait/ops/random.h"

namespace plait {
namespace {

constexpr auto version_key = "plait_checkpoint";
constexpr std::string_view version = "1";

NamedArrays state_of(const std::vector<CheckpointPart>& parts) {
  NamedArrays all{{"random", random::default_key()}};
  std::set<std::string> names;
  for (const auto& [part, state] : parts) {
    if (part.find('/') != std::string::npos || !names.insert(part).second)
      fail<ValueError>(R"(each part needs a name of its own with no "/", got "{}")", part);
    for (const auto& [name, array] : state) all.emplace_back(part + "/" + name, array);
  }
  return all;
}

}  // namespace

void save_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts) {
  io::naming_file(path, [&] {
    if (std::filesystem::path(path).extension() != ".safetensors")
      fail<ValueError>("a checkpoint is saved to a file that ends in .safetensors");
    const NamedArrays state = state_of(parts);
    NamedArrays arrays = state;
    for (const auto& [name, array] : state) {
      if (const std::optional<Array> gradient = array.get_grad())
        arrays.emplace_back(name + "/grad", *gradient);
    }
    io::write_atomically(path, [&](const std::filesystem::path& partial) {
      io::write_safetensors(partial, arrays, {{version_key, std::string(version)}});
    });
  });
}

void load_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts) {
  io::naming_file(path, [&] {
    const io::FileContents file(path);
    io::Metadata metadata = io::safetensors_metadata(file.bytes());
    if (!metadata.contains(version_key))
      fail<FormatError>("it is not a checkpoint. For a file of weights, use load_state_dict");
    if (metadata[version_key] != version)
      fail<UnsupportedError>("it has checkpoint format {}, and this Plait reads format {}",
                             metadata[version_key], version);

    NamedArrays values = io::decode_safetensors(file.bytes());
    std::erase_if(values, [&](const auto& item) {
      return item.first != "random" && std::ranges::none_of(parts, [&](const CheckpointPart& part) {
               return item.first.starts_with(part.name + "/");
             });
    });
    const std::map<std::string, Array> stored(values.begin(), values.end());
    const NamedArrays state = state_of(parts);
    NamedArrays targets = state;
    std::vector<Array> gradients;
    for (const auto& [name, array] : state) {
      const bool has_gradient = stored.contains(name + "/grad");
      gradients.push_back(has_gradient ? empty_like(array) : Array());
      if (has_gradient) targets.emplace_back(name + "/grad", gradients.back());
    }
    load_state(targets, values);
    for (std::size_t i = 0; i < state.size(); ++i) {
      const Array& array = state[i].second;
      gradients[i].is_null() || !array.is_leaf() ? array.clear_grad()
                                                 : array.set_grad(gradients[i]);
    }
  });
}

}  // namespace plait
