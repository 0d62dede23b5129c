file(GLOB library RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS LungNoduleScoreLib/*.py)

slicerMacroBuildScriptedModule(
  NAME LungNoduleScore
  SCRIPTS LungNoduleScore.py ${library}
  RESOURCES Resources/Icons/LungNoduleScore.png
  )

# The Set up button installs the server from this copy of the package, weights included.
set(package ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/LungNoduleScoreLib/package)
install(
  DIRECTORY ${PROJECT_SOURCE_DIR}/monai_nodule ${PROJECT_SOURCE_DIR}/bundles
  DESTINATION ${package} COMPONENT RuntimeLibraries
  PATTERN __pycache__ EXCLUDE
  )
foreach(name pyproject.toml setup.py README.md LICENSE)
  install(FILES ${PROJECT_SOURCE_DIR}/${name} DESTINATION ${package} COMPONENT RuntimeLibraries)
endforeach()
