# The 3D Slicer extension. Slicer's extension index looks for this file at the root of the repository.
cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)
project(LungNoduleScore)

set(LungNoduleScore_REPOSITORY "" CACHE STRING "The address under which this repository's raw files are published")

set(EXTENSION_HOMEPAGE "${LungNoduleScore_REPOSITORY}/docs/slicer.md")
set(EXTENSION_CATEGORY "Quantification")
set(EXTENSION_CONTRIBUTORS "The monai-nodule maintainers")
set(EXTENSION_DESCRIPTION "Click on a lung nodule in a chest CT to see its outline, its size and how suspicious radiologists would rate it. For research use.")
set(EXTENSION_ICONURL "${LungNoduleScore_REPOSITORY}/slicer_extension/LungNoduleScore/Resources/Icons/LungNoduleScore.png")
set(EXTENSION_SCREENSHOTURLS "${LungNoduleScore_REPOSITORY}/docs/images/slicer-scored.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(slicer_extension/LungNoduleScore)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
