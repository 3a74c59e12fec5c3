#pragma once

#include <plait/plait.h>

#include <filesystem>

/// Reads an array of bytes in the format of MNIST, from `path` or else from `path`.gz.
plait::Array read_idx(std::filesystem::path path);
