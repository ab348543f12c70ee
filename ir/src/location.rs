//! Where an op came from.

use crate::Context;
use crate::raw::{self, handle, printable, string_ref};
use mlir_sys::*;

handle! {
    /// A place in the user's source.
    Location(MlirLocation)
}
printable!(Location, mlirLocationPrint);

impl Context {
    pub fn unknown_location(self) -> Location {
        Location(unsafe { mlirLocationUnknownGet(self.0) })
    }

    pub fn location(self, file: &str, line: u32, column: u32) -> Location {
        Location(unsafe { mlirLocationFileLineColGet(self.0, string_ref(file), line, column) })
    }
}

impl crate::Attr {
    pub fn as_location(self) -> Option<Location> {
        unsafe { mlirAttributeIsALocation(self.0).then(|| Location(mlirLocationFromAttribute(self.0))) }
    }
}

impl Location {
    pub fn context(self) -> Context {
        Context(unsafe { mlirLocationGetContext(self.0) })
    }

    /// This location as seen through a call at `caller` that was inlined.
    pub fn called_from(self, caller: Location) -> Location {
        Location(unsafe { mlirLocationCallSiteGet(self.0, caller.0) })
    }

    /// `file:line:column`, for a message of the compiled program.
    pub fn place(self) -> Option<String> {
        self.position().filter(|&(_, line, _)| line > 0).map(|(file, line, column)| format!("{file}:{line}:{column}"))
    }

    /// The innermost file, line and column.
    pub fn position(self) -> Option<(&'static str, u32, u32)> {
        unsafe {
            if mlirLocationIsAFileLineColRange(self.0) {
                let file = raw::text(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(self.0)));
                let line = mlirLocationFileLineColRangeGetStartLine(self.0);
                Some((file, line as u32, mlirLocationFileLineColRangeGetStartColumn(self.0) as u32))
            } else if mlirLocationIsACallSite(self.0) {
                Location(mlirLocationCallSiteGetCallee(self.0)).position()
            } else if mlirLocationIsAName(self.0) {
                Location(mlirLocationNameGetChildLoc(self.0)).position()
            } else if mlirLocationIsAFused(self.0) {
                let mut parts = vec![self; mlirLocationFusedGetNumLocations(self.0) as usize];
                mlirLocationFusedGetLocations(self.0, parts.as_mut_ptr().cast());
                parts.into_iter().find_map(Location::position)
            } else {
                None
            }
        }
    }
}
