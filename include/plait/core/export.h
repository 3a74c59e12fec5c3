#pragma once

/// Marks what the shared library exports. Every other symbol is hidden.
#if !defined(_WIN32)
#define PLAIT_API __attribute__((visibility("default")))
#elif defined(PLAIT_BUILDING)
#define PLAIT_API __declspec(dllexport)
#else
#define PLAIT_API __declspec(dllimport)
#endif
