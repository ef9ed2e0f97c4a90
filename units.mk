# Compiles the sources of one program or library together, as one unit. Most of the
# time for a small file goes into the headers, and into templates that its neighbours instantiate too.
# A private name must therefore be unique in its library.
#
# A file is compiled alone if several targets share it, or if 'alone' names it. While working on a file of
# a large library, give its name: make alone=core/analysis/steps/steps.cpp

.DEFAULT_GOAL := all

# Else make takes a folder such as core/report/page for a program to build from page.cpp.
%: %.cpp
%: %.o

# As Automake spells them in variables.
targets := $(subst .,_,$(subst -,_,$(subst /,_, \
  $(noinst_LIBRARIES) $(check_LIBRARIES) $(bin_PROGRAMS) $(private_PROGRAMS) $(check_PROGRAMS))))
objects := $(foreach target,$(targets),$($(target)_OBJECTS))
shared := $(foreach object,$(sort $(objects)),$(word 2,$(filter $(object),$(objects))))
# old_glibc.cpp redefines functions that its neighbour calls.
joinable := $(filter-out $(shared) $(patsubst %.cpp,%.o,$(alone) core/collector/old_glibc.cpp),$(objects))

# $(call members,TARGET)   Nothing, unless there are several.
members = $(call if_several,$(filter $(joinable),$($1_OBJECTS)))
if_several = $(if $(word 2,$1),$(strip $1))

# $(call unit,TARGET,FOLDER/,OBJECTS)   Puts one object, in that folder and with its flags, in the place of those.
define unit
$1_OBJECTS := $(filter-out $3,$($1_OBJECTS)) $2$1-unit.o
$2$1-unit.cpp: private sources := $(3:.o=.cpp)
$2$1-unit.o: $(3:.o=.cpp)
units += $2$1-unit.cpp
endef

units :=
$(foreach target,$(targets),$(if $(call members,$(target)), \
  $(eval $(call unit,$(target),$(dir $(firstword $(call members,$(target)))),$(call members,$(target))))))

.PHONY: check-units
$(units): check-units
	@$(MKDIR_P) $(@D) && printf '#include "%s"\n' $(sources) >$@.part
	@if cmp -s $@.part $@; then rm $@.part; else mv $@.part $@; fi

unit_dependencies := $(join $(dir $(units)),$(patsubst %.cpp,$(DEPDIR)/%.Po,$(notdir $(units))))
-include $(unit_dependencies)

# A new prefix, compiler or Slurm reaches every object.
$(foreach target,$(targets),$($(target)_OBJECTS)): config.status | $(BUILT_SOURCES)
