// CUDA's runtime API and device functions, as qopt implements them. Every `.cu` file includes this unasked.
#pragma once

#ifndef __cplusplus
#error "qopt's cuda_runtime.h needs C++"
#endif

#include <qopt/cuda/qualifiers.h>

#ifdef __CUDA__
#include <qopt/cuda/library.h>
#endif

#include <qopt/cuda/vectors.h>

#include <qopt/cuda/errors.h>

#include <qopt/cuda/devices.h>

#include <qopt/cuda/streams.h>

#include <qopt/cuda/memory.h>

#ifdef __CUDA__
#include <qopt/cuda/launch.h>

#include <qopt/cuda/threads.h>

#include <qopt/cuda/atomics.h>

#include <qopt/cuda/numbers.h>
#endif
